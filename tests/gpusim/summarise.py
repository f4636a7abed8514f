#!/usr/bin/env python3
"""Summarises the files that tests/gpusim/run writes, as Markdown tables."""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any

Record = dict[str, Any]

COUNTS = [
    "blocks",
    "hops",
    "fences",
    "link_bytes_out",
    "link_bytes_in",
    "instructions",
    "longest_thread",
    "host_accesses",
]


def read(path: Path, key: str, option: str) -> list[Record]:
    records = []
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if not isinstance(record, dict) or key not in record:
            raise ValueError(f"{path}:{number} is not a line that `run {option}` writes")
        records.append(record)
    if not records:
        raise ValueError(f"{path} is empty: the command did not use the simulated GPUs")
    return records


def print_table(header: list[str], rows: Iterable[Sequence[object]]) -> None:
    table: list[Sequence[object]] = [header, ["---"] * len(header), *rows]
    for row in table:
        print("|", " | ".join(f"{c:,}" if isinstance(c, int) else str(c) for c in row), "|")


def launch_rows(path: Path) -> Iterable[list[object]]:
    """For each kernel, the median launch of the GPU on which that median is largest."""
    kernels: dict[str, dict[int, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for launch in read(path, "kernel", "--stats"):
        kernels[launch["kernel"]][launch["device"]].append(launch)
    for kernel, devices in kernels.items():
        counts = [
            max(median_low(launch[key] for launch in launches) for launches in devices.values())
            for key in COUNTS
        ]
        yield [path.name, kernel, sum(map(len, devices.values())), *counts]


def read_processes(path: Path) -> list[Record]:
    return read(path, "driver_calls", "--process-stats")


def peak_bytes(path: Path) -> int:
    peaks = (process["peak_device_bytes"] for process in read_processes(path))
    return max(map(sum, zip(*peaks, strict=True)))


def total_calls(path: Path) -> Counter[str]:
    total: Counter[str] = Counter()
    for process in read_processes(path):
        total.update(process["driver_calls"] | process["runtime_calls"])
    return total


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    launches = commands.add_parser("launches", help="counts of a typical launch of each kernel")
    launches.add_argument("files", nargs="+", type=Path, help="from --stats")
    memory = commands.add_parser("memory", help="peak device memory of the fullest GPU")
    memory.add_argument("files", nargs="+", type=Path, help="from --process-stats")
    calls = commands.add_parser("calls", help="the calls that a longer run adds to a shorter one")
    calls.add_argument("shorter", type=Path, help="from --process-stats")
    calls.add_argument("longer", type=Path, help="from --process-stats")
    calls.add_argument("--per", type=positive, default=1, metavar="N", help="divide by N")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.command == "launches":
        rows = [row for path in arguments.files for row in launch_rows(path)]
        print_table(["file", "kernel", "launches", *COUNTS], rows)
    elif arguments.command == "memory":
        print_table(["file", "peak bytes"], [[p.name, peak_bytes(p)] for p in arguments.files])
    else:
        added = total_calls(arguments.longer) - total_calls(arguments.shorter)
        rows = [[name, f"{count / arguments.per:g}"] for name, count in sorted(added.items())]
        print_table(["function", "calls"], rows)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"summarise: {error}")
