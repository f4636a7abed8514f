#!/usr/bin/env python3
"""Times Tutti beside Open MPI and ucx_perftest on two cores, and prints the ratios as Markdown.

`make compare` builds what it needs and runs it, with the arguments in COMPARE. The exit status is 1
if a peer is missing, a program fails or a value is wrong. A missed target is only reported.
"""

import argparse
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

COLLECTIVES, PUTS = "perf/peers/collectives", "perf/peers/puts"
MIB = 1 << 20
PATIENCE_SECONDS = 600


@dataclass
class Contest:
    """A run under mpirun, and the ratio that each operation should reach."""

    title: str
    ranks: int
    settings: dict[str, str]
    targets: dict[str, float] = field(default_factory=lambda: {"all-reduce": 1, "all-to-all": 1})


CONTESTS = {
    "shared": Contest(
        "Shared", 2, {"OMPI_MCA_btl": "self,vader"}, {"all-reduce": 1.5, "all-to-all": 1}
    ),
    "tcp": Contest(
        "TCP", 2, {"OMPI_MCA_btl": "self,tcp", "NCCL_SHM_DISABLE": "1", "NCCL_NET": "Socket"}
    ),
    "crowded": Contest(
        "8 ranks", 8, {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_mpi_yield_when_idle": "1"}
    ),
}
PARTS = [*CONTESTS, "ucx"]
UCX_TARGET = 0.9

ON_LOOPBACK = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_mpi_yield_when_idle": "0",  # unless ranks share a core
    "UCX_NET_DEVICES": "lo",
    "UCX_TLS": "tcp",
}


@dataclass
class Series:
    """By size, Tutti's and the peer's seconds."""

    title: str
    target: float
    seconds: dict[int, tuple[float, float]] = field(default_factory=dict)

    def ratios(self) -> dict[int, float]:
        return {size: peer / tutti for size, (tutti, peer) in self.seconds.items()}


def environment(settings: dict[str, str]) -> dict[str, str]:
    return {**os.environ, **ON_LOOPBACK, **settings}


def output_of(command: list[str], settings: dict[str, str] | None = None) -> str:
    run = subprocess.run(command, env=environment(settings or {}), text=True, capture_output=True)
    if run.returncode:
        sys.exit(f"compare: {command[0]} failed:\n{run.stdout}{run.stderr}")
    return run.stdout


def mpirun() -> str:
    return shutil.which("mpirun.openmpi") or "mpirun"


def programs_for(parts: list[str]) -> list[str]:
    """Ends the run if a peer is missing."""
    programs = []
    if set(parts) & set(CONTESTS):
        tools = shutil.which(mpirun()) and shutil.which("pkg-config")
        if not tools or subprocess.call(["pkg-config", "--exists", "ompi-c"]):
            sys.exit(
                "compare: Open MPI was not found. Install it (Debian and Ubuntu: openmpi-bin and "
                "libopenmpi-dev), or leave it out with `make compare COMPARE=ucx`."
            )
        programs.append(COLLECTIVES)
    if "ucx" in parts:
        if not shutil.which("ucx_perftest"):
            sys.exit(
                "compare: ucx_perftest was not found. Install it (Debian and Ubuntu: ucx-utils and "
                f"libucx-dev), or leave it out with `make compare COMPARE='{' '.join(CONTESTS)}'`."
            )
        programs.append(PUTS)
    return programs


def two_cores() -> list[str]:
    """A processor of each of the first two cores that this process may use."""
    cores: dict[str, str] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), str(cpu))
    if len(cores) < 2:
        sys.exit("compare: it needs two cores, and may use only one.")
    return list(cores.values())[:2]


def beside_mpi(contest: Contest, cpus: list[str], sizes: list[int], rounds: int) -> list[Series]:
    command = [mpirun(), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    command += ["--timeout", str(PATIENCE_SECONDS)]
    for rank in range(contest.ranks):
        command += ["-n", "1", "taskset", "-c", cpus[rank % 2], COLLECTIVES]
        command += [*map(str, [rounds, *sizes]), ":"]
    found = {op: Series(f"{contest.title}, {op}", goal) for op, goal in contest.targets.items()}
    for line in output_of(command[:-1], contest.settings).splitlines():
        operation, size, tutti, peer = line.split()
        found[operation].seconds[int(size)] = float(tutti), float(peer)
    return list(found.values())


def is_listening(port: int) -> bool:
    """Calling it would use up the one call that ucx_perftest takes."""
    return bool(re.search(rf":{port:04X} 0+:0000 0A", Path("/proc/net/tcp").read_text()))


def perftest(cpus: list[str], messages: dict[int, int]) -> dict[int, float]:
    """The seconds per active message, which is what the transport sends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.NamedTemporaryFile("w") as batch:
        for size, count in messages.items():
            print(f"{size} -t ucp_am_bw -s {size} -n {count} -w {count // 8 + 1}", file=batch)
        batch.flush()
        command = ["ucx_perftest", "-f", "-v", "-p", str(port), "-b", batch.name, "-c"]
        server = subprocess.Popen(
            [*command, cpus[1]], env=environment({}), stdout=subprocess.DEVNULL
        )
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.01)
            rows = re.findall(r"^\d+,.*", output_of([*command, cpus[0], "127.0.0.1"]), re.M)
        finally:
            server.kill()
            server.wait()
    overall_microseconds = 4
    return {int(r.split(",")[0]): float(r.split(",")[overall_microseconds]) / 1e6 for r in rows}


def puts(cpus: list[str], messages: dict[int, int]) -> dict[int, float]:
    command = [PUTS, *cpus, *(str(number) for pair in messages.items() for number in pair)]
    rows = map(str.split, output_of(command).splitlines())
    return {int(size): float(seconds) for size, seconds in rows}


def beside_perftest(cpus: list[str], sizes: list[int], rounds: int) -> Series:
    messages = {size: max(2, min(2000, 64 * MIB // size)) for size in sizes}
    runs = [(puts(cpus, messages), perftest(cpus, messages)) for _ in range(rounds)]
    series = Series("UCX", UCX_TARGET)
    for size in sizes:
        tutti, peer = (
            statistics.median(run[size] for run in side) for side in zip(*runs, strict=True)
        )
        series.seconds[size] = tutti, peer
    return series


def show_size(size: int) -> str:
    unit = min(2, (size.bit_length() - 1) // 10)
    return f"{size >> 10 * unit} {('B', 'KiB', 'MiB')[unit]}"


def show_microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{2 if seconds < 1e-5 else 1 if seconds < 1e-4 else 0}f}"


def print_table(head: list[str], rows: list[list[str]]) -> None:
    print()
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(row), "|")


def report(results: list[Series], sizes: list[int]) -> None:
    rows = []
    for series in results:
        mean = statistics.geometric_mean(series.ratios().values())
        slower = [show_size(size) for size, ratio in series.ratios().items() if round(ratio, 2) < 1]
        verdict = "met" if mean >= series.target else "**missed**"
        rows.append(
            [
                series.title,
                f"{mean:.2f}",
                f"{series.target:g}, {verdict}",
                ", ".join(slower) or "None",
            ]
        )
    print_table(["Comparison", "Geometric mean", "Target", "Slower sizes"], rows)
    print("\nEach cell has the peer's time over Tutti's, and then Tutti's microseconds.")
    print_table(
        ["Size", *(series.title for series in results)],
        [
            [show_size(size)]
            + [f"{s.ratios()[size]:.2f} ({show_microseconds(s.seconds[size][0])})" for s in results]
            for size in sizes
        ],
    )


def describe(programs: list[str], rounds: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = [f"2 cores of {model[1] if model else os.uname().machine}"]
    if COLLECTIVES in programs:
        facts.append(f"Open MPI {output_of([mpirun(), '--version']).splitlines()[0].split()[-1]}")
    if PUTS in programs:
        facts.append(f"UCX {output_of(['ucx_info', '-v']).splitlines()[0].split()[-1]}")
    return f"Measured on {', '.join(facts)}. Medians of {rounds} interleaved rounds."


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (all)")
    parser.add_argument("--rounds", type=int, default=15, help="for each size (15)")
    parser.add_argument("--least", type=int, default=8, metavar="BYTES", help="(8)")
    parser.add_argument("--most", type=int, default=64 * MIB, metavar="BYTES", help="(64 MiB)")
    parser.add_argument("--programs", action="store_true", help="only list what must be built")
    arguments = parser.parse_args()
    arguments.parts = arguments.parts or PARTS
    arguments.sizes = [1 << n for n in range(3, 31) if arguments.least <= 1 << n <= arguments.most]
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    if not 1 <= arguments.rounds <= 99:
        parser.error("--rounds must be 1 to 99.")
    if not arguments.sizes:
        parser.error("no power of two from 8 B to 1 GiB lies between --least and --most.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    programs = programs_for(arguments.parts)
    if arguments.programs:
        print(*programs)
        return
    cpus, sizes, rounds = two_cores(), arguments.sizes, arguments.rounds
    results = []
    for part in arguments.parts:
        print(f"Timing {part}...", file=sys.stderr)
        if part in CONTESTS:
            results += beside_mpi(CONTESTS[part], cpus, sizes, rounds)
        else:
            results.append(beside_perftest(cpus, sizes, rounds))
    print(describe(programs, rounds))
    report(results, sizes)


if __name__ == "__main__":
    main()
