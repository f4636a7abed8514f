"""NVTX ranges, as a profiler receives them."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY, SOURCE, configured, require_cuda
from tests.cli.tool import run, short_allreduce, simulated

CLIENT = f"""
from ctypes import *
class Id(Structure):
    _fields_ = [("bytes", c_char * 128)]
def attached():
    print("profiler.so" in open("/proc/self/maps").read())

nccl = CDLL({str(LIBRARY)!r})
nccl.ncclGetVersion(byref(c_int()))
attached()
unique, comm, data, FLOAT = Id(), c_void_p(), (c_float * 10)(), 7
assert nccl.ncclGetUniqueId(byref(unique)) == 0
assert nccl.tuttiCommInitHost(byref(comm), 1, unique, 0, None) == 0
assert nccl.ncclGroupStart() == 0
assert nccl.ncclAllReduce(data, data, c_size_t(10), FLOAT, 0, comm, None) == 0
assert nccl.ncclGroupEnd() == 0
assert nccl.ncclSend(data, c_size_t(3), FLOAT, 99, comm, None) != 0
assert nccl.ncclCommDestroy(comm) == 0
attached()
"""


def ranges(log):
    return re.findall(r"^range (\d+) (\d+) (\w+) (\w+) (\d+)$", log, re.M)


class Ranges(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        require_cuda()
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.profiler = str(Path(folder.name, "profiler.so"))
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", *configured("CUDA_CPPFLAGS")]
        source = SOURCE / "tests/abi/profiler.c"
        subprocess.run([*configured("CC"), *flags, source, "-o", cls.profiler], check=True)

    def client(self, **variables):
        done = run([sys.executable, "-c", CLIENT], **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.split(), done.stderr

    def test_each_call_has_one_even_if_it_fails_and_loading_opens_nothing(self):
        attached, log = self.client(NVTX_INJECTION64_PATH=self.profiler)
        self.assertEqual(attached, ["False", "True"])
        calls = [("ncclGetUniqueId", "0"), ("tuttiCommInitHost", "0"), ("ncclGroupStart", "0")]
        calls += [("ncclAllReduce", "40"), ("ncclGroupEnd", "0"), ("ncclSend", "12")]
        calls += [("ncclCommDestroy", "0")]
        self.assertEqual([row[1:] for row in ranges(log)], [("0", "NCCL", *call) for call in calls])

    def test_without_a_profiler_nothing_happens(self):
        for variables in (
            {},
            {"NVTX_INJECTION64_PATH": "/absent/profiler.so"},
            {"NVTX_INJECTION64_PATH": self.profiler, "NCCL_NVTX_DISABLE": "1"},
        ):
            self.assertEqual(self.client(**variables), (["False", "False"], ""), variables)

    def test_each_thread_of_a_gpu_job(self):
        bench = short_allreduce("-t 2 -b 1K -e 1K")
        done = run([*simulated("hgx-h100"), *bench], NVTX_INJECTION64_PATH=self.profiler)
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = ranges(done.stderr)
        self.assertEqual({row[1] for row in rows}, {"0"})
        self.assertEqual(len({row[0] for row in rows if row[3:] == ("ncclAllReduce", "1024")}), 2)


if __name__ == "__main__":
    unittest.main(verbosity=2)
