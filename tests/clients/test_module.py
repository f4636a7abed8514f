"""The Python module, as pip installs it. `make check-clients` runs this with PyTorch."""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY, SOURCE, clean_environment
from tests.clients.preloaded import PATIENCE, run
from tests.clients.test_pytorch import free_port

RANKS = 4
MOE = SOURCE / "tests/clients/moe.py"
CASES = re.findall(r"^@case\ndef (\w+)", MOE.read_text(), re.M)
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def torchrun(*words):
    launcher = [Path(sys.executable).with_name("torchrun"), f"--nproc-per-node={RANKS}"]
    return [*launcher, "--master-addr=127.0.0.1", f"--master-port={free_port()}", *words]


class Module(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        # pip builds in the source, which may be read-only.
        source = shutil.copytree(SOURCE / "src/python", cls.folder / "source")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--target", cls.folder / "site", source], check=True)
        cls.variables = LOOPBACK | {"PYTHONPATH": str(cls.folder / "site")}

    def assert_passed(self, out, cases):
        passed = [f"rank {rank} passed {case}" for rank in range(RANKS) for case in cases]
        self.assertCountEqual(re.findall(r"^rank .*", out, re.M), passed)

    def on_host(self, command, **variables):
        environment = clean_environment() | self.variables | variables
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=PATIENCE
        )

    def test_preloaded_on_gpus(self):
        outcome = run(torchrun(MOE, "nccl", "cuda", *CASES), ["--races"], **self.variables)
        self.assert_passed(outcome.out, CASES)
        # The module does no arithmetic of its own.
        self.assertEqual({name[:6] for name in outcome.kernels(0)}, {"tutti_"})

    def test_named_beside_pytorchs_nccl(self):
        variables = self.variables | {"LD_PRELOAD": "", "TUTTI_LIBRARY": str(LIBRARY)}
        outcome = run(torchrun(MOE, "gloo", "cuda", "decoding"), ["--races"], **variables)
        self.assert_passed(outcome.out, ["decoding"])

    def test_installed_on_cpus(self):
        prefix = self.folder / "prefix"
        for path in (prefix / "lib/tutti/libnccl.so.2", prefix / "bin/allreduce_bench"):
            path.parent.mkdir(parents=True)
            shutil.copy(LIBRARY, path)
        cases = [case for case in CASES if case != "graph"]
        done = self.on_host(torchrun(MOE, "gloo", "cpu", *cases), PATH=str(prefix / "bin"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assert_passed(done.stdout, cases)

    def test_a_wrong_library_is_explained(self):
        command = [sys.executable, "-c", "import tutti; tutti.Communicator()"]
        for named, text in [("/nowhere", "Cannot load Tutti"), ("libm.so.6", "is not Tutti")]:
            self.assertIn(text, self.on_host(command, TUTTI_LIBRARY=named).stderr)

    def test_is_typed(self):
        self.assertTrue((self.folder / "site/tutti/py.typed").exists())


if __name__ == "__main__":
    unittest.main(verbosity=2)
