"""Count the nodes that graphlift and tf2onnx write for the catalogue's TensorFlow cases.

usage: python -m tests.benchmarks.node_counts FOLDER [--peer PYTHON]

PYTHON is an interpreter that has tf2onnx. Both sides write opset 18 from the same graph, whose inputs have known ranks
and open sizes. A case counts where both files give TensorFlow's results in ONNX Runtime. The nodes of subgraphs count
too, and Constant nodes do not. FOLDER keeps the graphs and tf2onnx's files for the next run.

Exits 1 unless graphlift writes fewer nodes in all, and each case with over twice as many has a reason in REASONS.
"""

import argparse
import contextlib
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import onnx

OPSET = 18
REASONS = {
    "LeakyRelu": "float64, which ONNX Runtime has no LeakyRelu kernel for",
    "AdjustContrast|-Mean": "the sizes are open, and ONNX Runtime's mean of nothing is 0, not NaN",
    "Conv2D|Pool": "SAME padding of open sizes, where auto_pad may be wrong; or int64, which MaxPool lacks",
    "-Range": "ONNX Runtime adds up float steps, and turns a Gather by a negative Range into a wrong Slice",
    "Scatter": "ScatterND's threads race where an index repeats, so the indices are flattened for ScatterElements",
    "DynamicStitch": "of rows that name one place the last must win, and a place that none names is zero",
    "GatherNd": "indices without coordinates, which ONNX does not allow",
    "FusedBatchNorm": "channels last with fed parameters: arithmetic, in place of two transposes",
    "BatchMatMulV3": "the int8 inputs are cast to int32, as for any product of integers",
    "CropAndResize": "gathers for all boxes at once; tf2onnx loops over them, and Resize rounds the edges differently",
    "ResizeNearestNeighbor": "the sizes are open, and Resize may pick other pixels",
    "-Split$": "the length is open, and Split without sizes refuses an empty axis",
    "ReverseSequence": "ONNX Runtime 1.23 leaves the result unset for a length of 0",
    "MirrorPad": "ONNX has no symmetric mode, so the fed widths become indices",
    "SetOperation|RaggedTensorToTensor|SparseReshape": "ONNX has no such op, and ours is spelled for any sizes",
}


def store_cases(folder):
    from tests.test_catalogue import CASES, WORKING, expected_of, model_of

    for name in WORKING:
        if CASES[name].name.startswith("tf-") and not (path := folder / f"{name}.pickle").exists():
            model = model_of(name)
            case = model.source, model.feeds, model.outputs, expected_of(name), CASES[name].rtol
            path.write_bytes(pickle.dumps(case))


def convert_with_tf2onnx(folder):
    """This runs in the peer's interpreter. An empty file stands for a case that it failed on."""
    import tensorflow as tf
    import tf2onnx

    for path in sorted(folder.glob("*.pickle")):
        if not (target := path.with_suffix(".peer.onnx")).exists():
            target.touch()
            source, feeds, outputs, *_ = pickle.loads(path.read_bytes())
            names = {"input_names": [f"{n}:0" for n in feeds], "output_names": [f"{n}:0" for n in outputs]}
            with contextlib.suppress(Exception):
                model, _ = tf2onnx.convert.from_graph_def(
                    tf.compat.v1.GraphDef.FromString(source), opset=OPSET, **names
                )
                target.write_bytes(model.SerializeToString())


def count(graph):
    inner = sum(count(attribute.g) for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return inner + sum(node.op_type != "Constant" for node in graph.node)


def count_if_right(path, case, suffix=""):
    from tests import oracles

    _, feeds, outputs, expected, rtol = case
    try:
        named = {name + suffix: x for name, x in feeds.items()}
        results = oracles.run_onnxruntime(path.read_bytes(), named, [name + suffix for name in outputs])
        oracles.assert_same(results, expected, rtol)
    except Exception:
        return None
    return count(onnx.load(path).graph)


def count_ours(path, case):
    import graphlift

    source, feeds, outputs, *_ = case
    try:
        with warnings.catch_warnings(action="ignore"):
            graphlift.save(graphlift.load(source, list(feeds), outputs), path, opset=OPSET)
    except graphlift.errors.GraphliftError:
        return None
    return count_if_right(path, case)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder
    if arguments.as_peer:
        convert_with_tf2onnx(folder)
        return
    folder.mkdir(parents=True, exist_ok=True)
    store_cases(folder)
    subprocess.run([arguments.peer, __file__, folder, "--as-peer"], check=True, capture_output=True)

    counts, refused = {}, []
    for path in sorted(folder.glob("*.pickle")):
        case = pickle.loads(path.read_bytes())
        if peer := count_if_right(path.with_suffix(".peer.onnx"), case, ":0"):
            if ours := count_ours(path.with_suffix(".onnx"), case):
                counts[path.stem] = ours, peer
            else:
                refused.append(path.stem)
    misses = [f"only tf2onnx converts {name}" for name in refused]
    print("| Case | graphlift | tf2onnx | Why |\n|---|--:|--:|---|")
    for name, (ours, peer) in counts.items():
        if ours > 2 * peer:
            reason = next((text for pattern, text in REASONS.items() if re.search(pattern, name)), "")
            print(f"| {name} | {ours} | {peer} | {reason} |")
            misses += [] if reason else [f"{name} has no reason"]
    ours, peer = map(sum, zip(*counts.values()))
    print(f"\nOver {len(counts)} cases, graphlift writes {ours} nodes and tf2onnx {peer}.")
    rest = [pair for name, pair in counts.items() if not name.startswith("diagonals")]
    print("Without the diagonal ops, they write {} and {}.".format(*map(sum, zip(*rest))))
    sys.exit("\n".join(misses + ["graphlift does not write fewer nodes"] * (ours >= peer)) or None)


if __name__ == "__main__":
    main()
