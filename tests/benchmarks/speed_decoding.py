"""Time distilgpt2 token by token, with a growing cache, beside ONNX Runtime.

python speed_decoding.py export FILE.onnx    needs torch, transformers and onnx, and downloads the model
python speed_decoding.py FILE.onnx           prints the mean time for a token in each engine
"""

import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

LAYERS, HEADS, WIDTH = 6, 12, 64
PAST = [f"past.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262, 16931]
UNTIMED, TIMED, ROUNDS = 6, 64, 3


def export(path):
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")

        def forward(self, ids, mask, positions, *past):
            cache = DynamicCache()
            for layer in range(LAYERS):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True)
            return result.logits, *(x for layer in result.past_key_values.layers for x in (layer.keys, layer.values))

    feeds = feeds_for(PROMPT[:2], [np.zeros((1, HEADS, 3, WIDTH), "f4") for _ in PAST])
    sizes = {"input_ids": {0: "batch", 1: "new"}, "attention_mask": {0: "batch", 1: "total"}}
    sizes |= {"position_ids": sizes["input_ids"]} | {name: {0: "batch", 2: "past"} for name in PAST}
    names = {"input_names": list(feeds), "output_names": ["logits", *(x.replace("past", "present") for x in PAST)]}
    examples = tuple(map(torch.from_numpy, feeds.values()))
    torch.onnx.export(Step().eval(), examples, path, dynamic_axes=sizes, opset_version=17, dynamo=False, **names)


def feeds_for(tokens, past):
    seen = past[0].shape[2]
    return {
        "input_ids": np.int64([tokens]),
        "attention_mask": np.ones((1, seen + len(tokens)), "i8"),
        "position_ids": np.arange(seen, seen + len(tokens))[None],
        **dict(zip(PAST, past)),
    }


def engine_for(name, path):
    if name == "graphlift":
        import graphlift

        graph = graphlift.load(path)
        return lambda feeds: graph.run(feeds).values()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(path, options)
    return lambda feeds: session.run(None, feeds)


def decode(run):
    """The likeliest tokens after the prompt, and the mean seconds for each."""
    tokens, past, times = list(PROMPT), [np.zeros((1, HEADS, 0, WIDTH), "f4") for _ in PAST], []
    for _ in range(UNTIMED + TIMED):
        feeds, start = feeds_for(tokens[past[0].shape[2] :], past), time.perf_counter()
        logits, *past = run(feeds)
        times.append(time.perf_counter() - start)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens, statistics.mean(times[UNTIMED:])


def compare(path):
    def measured(engine):
        return json.loads(subprocess.check_output([sys.executable, __file__, engine, path]))

    ours, theirs = zip(*[(measured("graphlift"), measured("onnxruntime")) for _ in range(ROUNDS)])
    if ours[0][0] != theirs[0][0]:
        sys.exit(f"the tokens differ: graphlift gave {ours[0][0]}, and ONNX Runtime {theirs[0][0]}")
    own, peer = (min(seconds for _, seconds in rounds) for rounds in (ours, theirs))
    print(f"graphlift {own * 1e3:.1f} ms | onnxruntime {peer * 1e3:.1f} ms | {own / peer:.2f}x")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export", path]:
            export(path)
        case [engine, path]:
            print(json.dumps(decode(engine_for(engine, path))))
        case [path]:
            compare(path)
        case _:
            sys.exit(__doc__)
