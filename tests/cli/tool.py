"""Runs the `tutti` tool, alone or on a simulated machine with the verbs double."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.buildtree import BUILD, SOURCE, clean_environment, missing, require_cuda

TOOL = BUILD / "src/cli/tutti"


def run(command: Sequence[str | Path], **variables: str) -> subprocess.CompletedProcess[str]:
    quiet = {"NCCL_CONF_FILE": "/dev/null", "NCCL_SOCKET_IFNAME": "lo"}
    environment = clean_environment() | quiet | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def tutti(words: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return run([TOOL, *shlex.split(words)], **variables)


def plan(words: str, **variables: str) -> Any:
    done = tutti(f"plan {words} --json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def short_allreduce(options: str) -> list[str]:
    return [str(BUILD / "perf/allreduce_bench"), *f"{options} -n 1 -w 0 -c 0".split()]


def simulated(machine: str) -> list[str]:
    """The words before a command. `machine` may go on with the simulator's options."""
    require_cuda()
    return [str(BUILD / "tests/gpusim/run"), "--machine", *machine.split(), "--"]


def with_double() -> list[str]:
    if not (BUILD / "tests/verbs/double/.libs").exists():
        missing("a build with verbs")
    return [str(SOURCE / "tests/verbs/with-double")]
