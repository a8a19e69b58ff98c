"""Damage the project's own models, and check that graphlift answers each with a result or one of its own errors.

    python -m tests.benchmarks.mutations [--count 20000] [--start 0] [--jobs 2] [--only SEED ...] [--cache FILE]

Each mutation is inspected, loaded, run and saved within 2 GB of address space and 10 s of CPU time. Needs Linux and
TensorFlow, which builds the catalogue's graphs in a process of its own. Exits with 1 if there is any finding.
"""

import argparse
import faulthandler
import json
import multiprocessing
import os
import pickle
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import graphlift
from tests.safety import specimens

MEMORY, SECONDS, BATCH = 2_000_000_000, 10, 250
FIXTURES = specimens.fixtures()
CATALOGUE = []


def choose(seed):
    """A specimen, and the chance that its bytes are changed and not a field. Two in five come from fixtures/."""
    rng = random.Random(f"specimen {seed}")
    return (rng.choice(FIXTURES), 0.5) if rng.random() < 0.4 else (rng.choice(CATALOGUE), 0.1)


def attempt(seed, scratch):
    specimen, share_of_bytes = choose(seed)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        path = specimens.mutate(specimen, seed, Path(folder), share_of_bytes)
        # Either timer ends the process, even inside a C function. The second is for a wait, which takes no CPU time.
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        signal.alarm(20 * SECONDS)
        start = time.process_time()
        try:
            outcome = {"steps": specimens.exercise(specimen, path, seed)}
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "graphlift" in frame.filename]
            places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1])
            outcome = {"finding": f"{type(error).__name__} at {places}", "message": f"{error!r:.200}"}
    return {"seed": seed, "seconds": time.process_time() - start, **outcome}


def run_batch(seeds):
    """A forked child takes the seeds in turn. If it dies, the seed that it was on is a finding, and another goes on."""
    outcomes = []
    while remaining := seeds[len(outcomes) :]:
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", buffering=1) as log:
            if not (child := os.fork()):
                try:
                    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
                    faulthandler.enable()
                    faulthandler.register(signal.SIGPROF, chain=True)
                    for seed in remaining:
                        print(json.dumps(attempt(seed, scratch)), file=log)
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            log.seek(0)
            outcomes += map(json.loads, log)
        if code:
            finding = "hang" if -code in (signal.SIGPROF, signal.SIGALRM) else f"crash with code {code}"
            outcomes.append({"seed": (seed := seeds[len(outcomes)]), "seconds": 0, "finding": finding, "message": ""})
            print(f"{finding}: seed {seed}, {choose(seed)[0].name}", file=sys.stderr)
    return outcomes


def load_catalogue(cache):
    if cache and cache.exists():
        return pickle.loads(cache.read_bytes())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        catalogue = pool.submit(specimens.catalogued).result()
    if cache:
        cache.write_bytes(pickle.dumps(catalogue))
    return catalogue


def warm_up():
    """Import what the children would each import anew, and check that the sound fixtures pass every step."""
    import scipy.special  # noqa: F401

    for seed, specimen in enumerate(FIXTURES):
        with tempfile.TemporaryDirectory() as folder:
            done = specimens.exercise(specimen, specimens.write(specimen, Path(folder)), seed)
        assert done.total() == 4, (specimen.name, done)


def report(outcomes):
    columns = ("mutations", "inspected", "loaded", "ran", "saved", "out of memory", "findings")
    counts, findings = defaultdict(Counter), defaultdict(list)
    for outcome in outcomes:
        for kind in (choose(outcome["seed"])[0].kind, "total"):
            counts[kind].update({"mutations": 1, "findings": int("finding" in outcome), **outcome.get("steps", {})})
        if "finding" in outcome:
            findings[outcome["finding"]].append(outcome)
    for finding, found in sorted(findings.items()):
        seeds = " ".join(str(outcome["seed"]) for outcome in found[:20])
        print(f"{len(found)} × {finding}\n    {choose(found[0]['seed'])[0].name}: {found[0]['message']}; seeds {seeds}")
    print("| | " + " | ".join(columns) + " |")
    for kind in sorted(counts):
        print(f"| {kind} | " + " | ".join(f"{counts[kind][column]:,}" for column in columns) + " |")
    slowest = sorted(outcomes, key=lambda outcome: -outcome["seconds"])[:5]
    print("slowest:", ", ".join(f"seed {outcome['seed']} {outcome['seconds']:.1f} s" for outcome in slowest))
    return bool(findings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", type=int, nargs="+", help="these seeds alone")
    parser.add_argument("--cache", type=Path, help="keep the catalogue's models in this file between runs")
    options = parser.parse_args()
    CATALOGUE.extend(load_catalogue(options.cache))
    for name, limit in specimens.LIMITS.items():
        setattr(graphlift.limits, name, limit)
    warm_up()
    seeds = options.only or range(options.start, options.start + options.count)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        batches = pool.map(run_batch, [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)])
        sys.exit(report([outcome for batch in batches for outcome in batch]))


if __name__ == "__main__":
    main()
