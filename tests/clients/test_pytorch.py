"""PyTorch's own wheel under torchrun. `make check-clients` installs it and runs this with it."""

import os
import re
import socket
import sys
import unittest

from tests.buildtree import SOURCE
from tests.clients.preloaded import run

RANKS = 4
TRAINER = SOURCE / "tests/clients/trainer.py"
CASES = re.findall(r"^@case\ndef (\w+)", TRAINER.read_text(), re.M)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PyTorch(unittest.TestCase):
    def train(self, *flags, cases=CASES, **variables):
        torchrun = [os.path.join(os.path.dirname(sys.executable), "torchrun")]
        torchrun += [f"--nproc-per-node={RANKS}", "--master-addr=127.0.0.1"]
        torchrun += [f"--master-port={free_port()}"]
        outcome = run(
            [*torchrun, TRAINER, *flags, *cases], ["--races"], OMP_NUM_THREADS="1", **variables
        )
        passed = [f"rank {rank} passed {case}" for rank in range(RANKS) for case in cases]
        self.assertCountEqual(outcome.out.splitlines(), passed)
        self.assertNotIn("Tutti", outcome.err)
        for device in range(RANKS):
            self.assertEqual({name[:6] for name in outcome.kernels(device)}, {"tutti_"})
        return outcome

    def test_communicators_made_at_first_use(self):
        self.assertEqual(self.train().err, "")

    def test_communicators_made_at_once_and_split(self):
        self.assertEqual(self.train("--eager").err, "")

    def test_without_blocking(self):
        self.train("--eager", TORCH_NCCL_USE_COMM_NONBLOCKING="1")

    def test_abort_while_kernels_wait(self):
        self.train("--abort", cases=["barrier"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
