#!/usr/bin/env python3
"""Usage: tally.py LOG...

Prints the logs of the test programs that failed under `make check`, the slowest programs, and then
the number of tests that passed, failed and were skipped. Automake counts programs; this counts the
tests inside them.
"""

import re
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

SHOWN_LINES = 200
SLOW_SECONDS = 15
PROGRAM_RESULTS = {"PASS": "passed", "XFAIL": "passed", "SKIP": "skipped"}


def criterion_counts(log: str) -> Counter[str]:
    counts = Counter(skipped=len(re.findall(r"^\[SKIP\] ", log, re.M)))
    for passed, failed in re.findall(r"Synthesis: .*Passing: (\d+) \| Failing: (\d+)", log):
        counts.update(passed=int(passed), failed=int(failed))
    return counts


def unittest_counts(log: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for total, verdict in re.findall(r"^Ran (\d+) tests? in .*\n\n(.*)", log, re.M):
        failed = sum(map(int, re.findall(r"(?:failures|errors)=(\d+)", verdict)))
        skipped = sum(map(int, re.findall(r"skipped=(\d+)", verdict)))
        counts.update(passed=max(int(total) - failed - skipped, 0), failed=failed, skipped=skipped)
    return counts


def tap_counts(log: str) -> Counter[str]:
    return Counter(
        "failed" if failed else "skipped" if "# SKIP" in rest else "passed"
        for failed, rest in re.findall(r"^(not )?ok \d+(.*)", log, re.M)
    )


def program_result(log_path: Path) -> str:
    """A program that left no result, or an unknown one, has failed."""
    record = log_path.with_suffix(".trs")
    found = re.search(r":global-test-result: *(\w+)", read(record))
    return PROGRAM_RESULTS.get(found[1], "failed") if found else "failed"


def read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def tally(log_path: Path) -> Counter[str]:
    log = re.sub(r"\x1b\[[0-9;]*m", "", read(log_path))
    result = program_result(log_path)
    counts = criterion_counts(log) + unittest_counts(log) + tap_counts(log)
    # The program is the test if it reports none, and a crash outside its tests is a failure too.
    if not counts or (result == "failed" and not counts["failed"]):
        counts[result] += 1
    if counts["failed"]:
        print(f"---- {log_path} (at most its last {SHOWN_LINES} lines) ----")
        print("\n".join(log.splitlines()[-SHOWN_LINES:]) or "The program did not run.")
    return counts


def print_slowest(logs: list[Path]) -> None:
    """They run one at a time, so each began when the one before left its result."""
    records = [log.with_suffix(".trs") for log in logs]
    ends = sorted((record.stat().st_mtime, record) for record in records if record.exists())
    times = [(end - start, record) for (start, _), (end, record) in pairwise(ends)]
    for seconds, record in sorted(times, reverse=True):
        if seconds >= SLOW_SECONDS:
            print(f"{seconds:4.0f} s {record.with_suffix('')}")


def main() -> int:
    logs = [Path(name) for name in sys.argv[1:]]
    counts = sum(map(tally, logs), Counter[str]())
    print_slowest(logs)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
