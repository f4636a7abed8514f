"""A client that binds the library as vLLM and SGLang do."""

import sys
import unittest

from tests.buildtree import SOURCE
from tests.clients.preloaded import run

RANKS = 4
ENGINE = [sys.executable, SOURCE / "tests/clients/engine.py", str(RANKS)]
STRICT = ["--races", "--dirty-memory", "--leaks=fail"]


class Engine(unittest.TestCase):
    def check(self, **variables):
        outcome = run(ENGINE, STRICT, **variables)
        self.assertEqual((outcome.out, outcome.err), ("NCCL 2.30.7\n", ""))
        for device in range(RANKS):
            kernels = outcome.kernels(device)
            self.assertEqual(kernels[0], "tutti_reduce_oneshot_flag")
            self.assertEqual(kernels[1:4], ["tutti_reduce_twoshot_flag"] * 3)
            # A group of one call per root is one uneven collective.
            self.assertEqual(
                kernels[4:], ["tutti_copy_direct_flag", "tutti_reduce_oneshot_flag"] * 3
            )

    def test_as_vllm(self):
        self.check()

    def test_with_the_variables_that_sglang_sets(self):
        self.check(NCCL_NVLS_ENABLE="0", NCCL_CUMEM_ENABLE="0")


if __name__ == "__main__":
    unittest.main(verbosity=2)
