"""Run the recipes whose data is at hand, and fail if one falls short of the score that it states.

    python benchmarks/reproduce.py DATA [RECIPE...] [--seeds N] [--runs FOLDER]

DATA holds a local copy of each data set, or a link to one, under the name that the recipe gives as `about.source`.
Each seed is a whole command with an empty cache. Finished runs in --runs are not repeated.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ladle.config.recipes import about, recipe_names

LOWER_IS_BETTER = ("mse", "frechet")


def train(recipe, seed, data, runs):
    """The run's results, with the seconds that the whole command took."""
    facts, run = about(recipe), runs / recipe.replace("/", "-") / str(seed)
    words = [f"recipe={recipe}", f"seed={seed}", f"run.dir={run}", "run.resume=auto"]
    if "source" in facts:
        words.append(f"data.path={data / facts['source']}")
    if "teacher" in facts:
        words.append(f"teacher.path={train(facts['teacher'], 0, data, runs)['run']}")
    if not (timing := run / "seconds").exists():
        with tempfile.TemporaryDirectory() as cache:
            start, env = time.monotonic(), os.environ | {"LADLE_CACHE": cache}
            done = subprocess.run([sys.executable, "-m", "ladle", "train", *words], env=env, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        timing.write_text(f"{time.monotonic() - start:.1f}")
    return json.loads((run / "results.json").read_text()) | {"seconds": float(timing.read_text()), "run": run}


def falls_short(facts, key, score):
    return (score - facts["test"][key]) * (1 if key in LOWER_IS_BETTER else -1) > facts["margin"]


def reproduce(recipe, seeds, data, runs):
    facts = about(recipe)
    results = [train(recipe, seed, data, runs) for seed in range(seeds or facts.get("seeds", 1))]
    key = next(iter(facts.get("test", [results[0]["interval"]["score"]])))
    scores = [result["test"][key] for result in results]
    mean, spread = statistics.mean(scores), f" ± {statistics.stdev(scores):.2g}" if len(scores) > 1 else ""
    is_short = "test" in facts and falls_short(facts, key, mean)
    print(
        f"{recipe}: {key} {mean:.4g}{spread}, baseline {results[0]['baseline'][key]:.4g},",
        f"stated {facts.get('test', {}).get(key)}, in {statistics.median(one['seconds'] for one in results):.0f} s",
        *["FALLS SHORT"] * is_short,
        flush=True,
    )
    return not is_short


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="*", default=[name for name in recipe_names() if "test" in about(name)])
    parser.add_argument("--seeds", type=int, help="by default, as many as the recipe's score is the mean of")
    parser.add_argument("--runs", type=Path, default=Path("runs", time.strftime("reproduce-%Y-%m-%d_%H-%M-%S")))
    args = parser.parse_args()
    reached = []
    for recipe in args.recipes:
        if "source" not in about(recipe) or (source := args.data / about(recipe)["source"]).exists():
            reached.append(reproduce(recipe, args.seeds, args.data, args.runs))
        else:
            print(f"{recipe}: left out, for there is no {source}")
    sys.exit(not all(reached))


if __name__ == "__main__":
    main()
