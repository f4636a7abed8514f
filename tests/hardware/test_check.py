"""`make check-gpu`, with simulated GPUs for real ones."""

import sys
import unittest

from tests.buildtree import BUILD, SOURCE, missing
from tests.cli.tool import run, simulated

SELECTION = "@(allreduce_twoshot_on_2|one_thread_drives_many_gpus|a_graph_may_outlive_its_router)"


def check(machine, **variables):
    if not (BUILD / "tests/library/suite").exists():
        missing("Criterion")
    script = SOURCE / "tests/hardware/check.py"
    return run([*simulated(machine), sys.executable, script], SELECTION=SELECTION, **variables)


class CheckGpu(unittest.TestCase):
    def test_one_gpu_is_enough(self):
        done = check("hgx-h100 --gpus-per-host 1")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"no link between GPUs is tested(.|\n)*passed on 1 x ")
        self.assertIn("needs 8 GPUs", done.stderr)

    def test_no_gpu_is_a_failure(self):
        done = check("hgx-h100", CUDA_VISIBLE_DEVICES="")
        self.assertEqual(done.returncode, 1)
        self.assertIn("no GPU was found, so nothing was tested", done.stderr)

    def test_a_broken_gpu_is_a_failure(self):
        done = check("hgx-h100 --gpus-per-host 1 --fail cuStreamCreate")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"failed on 1 x .*\n  tests/library/suite")


if __name__ == "__main__":
    unittest.main(verbosity=2)
