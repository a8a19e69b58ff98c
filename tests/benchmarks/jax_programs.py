"""Export JAX programs with fixed and with open sizes, and compare graphlift and each written file with JAX's results.

    python -m tests.benchmarks.jax_programs [--via run onnx tf tflite] [--only REGEX] [--cache FILE]

For TensorFlow Lite, only the first size stays open. Exits with 1 on a wrong answer, or if graphlift cannot run one.
"""

import argparse
import pickle
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import graphlift
from graphlift.errors import GraphliftError
from tests import oracles
from tests.formats.stablehlo.programs import PROGRAMS, expected_of, exported, feeds_of

TARGETS = {
    "onnx": ("m.onnx", oracles.run_onnxruntime),
    "tf": ("m.pb", oracles.run_tensorflow),
    "tflite": ("m.tflite", oracles.run_litert),
}


def prepared(names, cache):
    """For each program, its results and its module in each form."""
    known = pickle.loads(cache.read_bytes()) if cache and cache.exists() else {}
    for name in set(names) - known.keys():
        forms = {"fixed": exported(PROGRAMS[name], is_open=False), "open": exported(PROGRAMS[name], is_open=True)}
        known[name] = expected_of(PROGRAMS[name]), {form: data for form, data in forms.items() if data}
    if cache:
        cache.write_bytes(pickle.dumps(known))
    return {name: known[name] for name in names}


def results_of(data, feeds, via):
    graph = graphlift.load(data)
    if via == "run":
        return list(graph.run(feeds).values())
    if via == "tflite":
        graph = graphlift.load(
            data, shapes={key: graph.inputs[key].shape[:1] + x.shape[1:] for key, x in feeds.items()}
        )
    file, engine = TARGETS[via]
    with tempfile.TemporaryDirectory() as folder:
        names = graphlift.save(graph, path := Path(folder, file))
        return engine(path.read_bytes(), {names[key]: x for key, x in feeds.items()}, [names[y] for y in graph.outputs])


def outcome_of(name, data, expected, via):
    try:
        oracles.assert_same(results_of(data, feeds_of(PROGRAMS[name]), via), expected, 3e-4)
    except GraphliftError as error:
        return "refused", error
    except Exception as error:  # also an engine that rejects a written file
        return "wrong", error
    return "match", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--via", nargs="+", choices=["run", *TARGETS], default=["run", *TARGETS])
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--cache", type=Path, help="keep the modules and JAX's results in this file between runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    programs, has_failed = prepared([name for name in PROGRAMS if re.search(options.only, name)], options.cache), False
    for via in options.via:
        counts = Counter()
        for name, (expected, forms) in programs.items():
            for form, data in forms.items() if via == "run" or PROGRAMS[name].is_exact else ():
                outcome, cause = outcome_of(name, data, expected, via)
                counts[outcome] += 1
                if cause:
                    print(f"{via}: {name} ({form}): {outcome}: {' '.join(str(cause).split()):.240}", flush=True)
        others = f"{counts['refused']} refused, {counts['wrong']} wrong"
        print(f"via {via}: {counts['match']} of {counts.total()} match, {others}")
        has_failed |= bool(counts["wrong"] or (via == "run" and counts["refused"]))
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
