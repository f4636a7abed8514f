"""Running a client on simulated GPUs, with Tutti preloaded."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.buildtree import BUILD, LIBRARY, clean_environment, require_cuda

# Only so that a hang ends the test. Nothing here depends on speed.
PATIENCE = 900


@dataclass
class Outcome:
    out: str
    err: str
    launches: list[dict[str, Any]]

    def kernels(self, device: int) -> list[str]:
        """What ran on one GPU, in order."""
        ordered = sorted(self.launches, key=lambda launch: launch["launch"])
        return [launch["kernel"] for launch in ordered if launch["device"] == device]


def run(command: Sequence[str | Path], options: Sequence[str] = (), **variables: str) -> Outcome:
    """The command must succeed. `options` are the simulator's."""
    require_cuda()
    with tempfile.TemporaryDirectory() as folder:
        # LD_PRELOAD cannot hold a path with spaces, which the tree's may have.
        link, stats = Path(folder, LIBRARY.name), Path(folder, "stats")
        link.symlink_to(LIBRARY)
        simulator = [str(BUILD / "tests/gpusim/run"), "--machine", "hgx-h100", f"--stats={stats}"]
        done = subprocess.run(
            [*simulator, *options, "--", *command],
            env=clean_environment() | {"LD_PRELOAD": str(link)} | variables,
            capture_output=True,
            errors="replace",
            timeout=PATIENCE,
        )
        if done.returncode != 0:
            raise AssertionError(f"exit status {done.returncode}\n{done.stdout}{done.stderr}")
        launches = [json.loads(line) for line in stats.read_text().splitlines()]
    of_calls = [launch for launch in launches if launch["kernel"] != "tutti_setup"]
    return Outcome(done.stdout, done.stderr, of_calls)
