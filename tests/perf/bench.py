"""Running a benchmark and reading its report."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.buildtree import BUILD, clean_environment, missing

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


def simulator(machine: str, *options: str) -> list[str]:
    return [str(BUILD / "tests/gpusim/run"), "--machine", machine, *options, "--"]


def command(
    bench: str, options: str, fault: str = "", machine: str = "", **variables: str
) -> list[str]:
    if fault:
        # By search, since LD_PRELOAD cannot hold a path with spaces.
        folder = str(BUILD / "tests/perf/.libs")
        variables |= {"FAULT": fault, "LD_PRELOAD": "fault.so", "LD_LIBRARY_PATH": folder}
    settings = [f"{name}={value}" for name, value in variables.items()]
    prefix = simulator(machine) if machine else []
    return ["env", *settings, *prefix, str(BUILD / f"perf/{bench}_bench"), *options.split()]


def run(words: list[str], folder: str | None = None) -> Run:
    environment = clean_environment()
    done = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, errors="replace", timeout=PATIENCE
    )
    return Run(done.returncode, done.stdout, done.stderr)


def run_together(commands: Iterable[list[str]], folder: str | None = None) -> list[Run]:
    listed = list(commands)
    with ThreadPoolExecutor(len(listed)) as pool:
        return list(pool.map(lambda words: run(words, folder), listed))


def torchrun_variables(rank: int, size: int, per_host: int = 1) -> dict[str, str]:
    return {
        "RANK": str(rank),
        "WORLD_SIZE": str(size),
        "LOCAL_RANK": str(rank % per_host),
        "LOCAL_WORLD_SIZE": str(per_host),
        "TORCHELASTIC_RUN_ID": str(os.getpid()),
    }


def srun_variables(rank: int, size: int, nodes: str, per_host: int = 1) -> dict[str, str]:
    return {
        "SLURM_JOB_ID": str(os.getpid()),
        "SLURM_STEP_ID": "0",
        "SLURM_PROCID": str(rank),
        "SLURM_LOCALID": str(rank % per_host),
        "SLURM_NTASKS": str(size),
        "SLURM_STEP_NUM_TASKS": str(size),
        "SLURM_STEP_NUM_NODES": str(size // per_host),
        "SLURM_STEP_NODELIST": nodes,
    }


def mpirun(options: str) -> list[str]:
    if not shutil.which("mpirun.openmpi"):
        missing("Open MPI")
    return f"mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none {options}".split()
