"""Running a benchmark and reading its report."""

import subprocess
from dataclasses import dataclass

from tests.buildtree import BUILD, clean_environment

# Only so that a hang ends the test. Nothing here depends on speed.
PATIENCE = 300

QUICK = "-n 1 -w 0"
ROOTED = ["broadcast", "gather", "reduce", "scatter"]
BENCHES = ["allgather", "allreduce", "alltoall", "reducescatter", "sendrecv", *ROOTED]
TYPES = ["int8", "uint8", "int32", "uint32", "int64", "uint64"]
TYPES += ["half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"]
OPS = ["sum", "prod", "max", "min", "avg", "mulsum"]


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self) -> list[list[str]]:
        return [line.split() for line in self.out.splitlines() if not line.startswith("#")]

    @property
    def wrong(self) -> list[tuple[str, str]]:
        """Each row's #wrong, out of place and in place."""
        return [(row[8], row[12]) for row in self.rows]


def command(
    bench: str, options: str, fault: str = "", machine: str = "", **variables: str
) -> list[str]:
    if fault:
        # By search, since LD_PRELOAD cannot hold a path with spaces.
        folder = str(BUILD / "tests/perf/.libs")
        variables |= {"FAULT": fault, "LD_PRELOAD": "fault.so", "LD_LIBRARY_PATH": folder}
    settings = [f"{name}={value}" for name, value in variables.items()]
    simulator = [str(BUILD / "tests/gpusim/run"), "--machine", machine, "--"] if machine else []
    return ["env", *settings, *simulator, str(BUILD / f"perf/{bench}_bench"), *options.split()]


def run(words: list[str], folder: str | None = None) -> Run:
    environment = clean_environment()
    done = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, errors="replace", timeout=PATIENCE
    )
    return Run(done.returncode, done.stdout, done.stderr)
