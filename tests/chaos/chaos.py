"""Usage: chaos.py FIRST_SEED RUNS, from the top of the build tree.

Each run is a small job that meets one fault at a random moment. Its ranks may finish, or fail with
an error. None may hang, crash, or report a wrong value as a success. A seed repeats the job and the
fault, but not the timing.
"""

import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.buildtree import BUILD, SOURCE, clean_environment
from tests.chaos.scenario import Scenario, draw
from tests.perf.namespaces import ISOLATED, isolate

AT_ONCE = int(os.environ.get("JOBS", 8))  # most of a run is waiting
SKIPPED = 77


def play(scenario: Scenario) -> str:
    words = ["unshare", "--net"]
    if scenario.transport == "verbs":
        words += [str(SOURCE / "tests/verbs/with-double")]
    if scenario.memory == "gpu":
        words += [str(BUILD / "tests/gpusim/run"), "--machine", "hgx-h100", "--hosts", "3"]
        words += ["--deadlock-after", "0", "--"]
    words += [sys.executable, "-S", str(SOURCE / "tests/chaos/stage.py"), str(scenario.seed)]
    environment = clean_environment() | {"NCCL_CONF_FILE": "/dev/null", ISOLATED: "1"}
    done = subprocess.run(words, env=environment, capture_output=True, errors="replace")
    ending = done.stdout.splitlines()[-1] if done.returncode == 0 else "BAD: the run itself failed"
    if ending.startswith("BAD"):
        print(f"{scenario}\n{done.stdout}{done.stderr}", flush=True)
    return ending.split(":")[0]


def main() -> int:
    if not isolate():
        print("This needs iproute2, and user and network namespaces.")
        return 1 if os.environ.get("CI") == "true" else SKIPPED
    first, runs = map(int, sys.argv[1:])
    print(f"SEED={first}", flush=True)
    scenarios = [draw(seed) for seed in range(first, first + runs)]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        endings = list(pool.map(play, scenarios))
    for trait in ("fault", "transport", "memory"):
        values = [getattr(scenario, trait) for scenario in scenarios]
        for value in sorted(set(values)):
            counts = Counter(endings[i] for i, each in enumerate(values) if each == value)
            print(f"{value:>8}: " + ", ".join(f"{counts[key]} {key}" for key in sorted(counts)))
    print(f"{runs} runs, {endings.count('BAD')} bad")
    return int("BAD" in endings)


if __name__ == "__main__":
    sys.exit(main())
