"""Check random models against the engines: run, on the fast kernels, and written in each format.

usage: python -m tests.benchmarks.random_models [COUNT [FIRST_SEED]]

Prints each model that differs, and a tally for each way to run. Exits 1 if any differs.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.random_models.checking import outcomes
from tests.random_models.generator import generate


def main(count=5000, first=0):
    tallies, steps = defaultdict(Counter), 0
    for seed in range(first, first + count):
        model = generate(seed)
        steps += model.has_step
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = outcomes(model, Path(folder))
            except Exception as error:
                found = {f"{type(error).__name__}: {error}"[:200]: "differs"}
        for way, outcome in found.items():
            tallies[way][outcome] += 1
        if ways := [way for way, outcome in found.items() if outcome == "differs"]:
            print(f"seed {seed} ({model.format}: {' '.join(model.layers)}) differs by {'; '.join(ways)}", flush=True)
        if (seed + 1) % 250 == 0:
            print(f"up to seed {seed}", file=sys.stderr, flush=True)
    print(f"{count} models, {steps} of them with a step")
    for way, tally in tallies.items():
        print(f"{way:20}", ", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
    return any(tally["differs"] for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
