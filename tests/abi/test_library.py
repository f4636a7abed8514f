"""The built library as the dynamic loader sees it."""

import json
import re
import subprocess
import sys
import unittest

from tests.buildtree import BUILD, LIBRARY, SOURCE, require_cuda

LOAD = """
import ctypes, json, os, sys

def state():
    return {kind: sorted(os.listdir("/proc/self/" + kind)) for kind in ("task", "fd")}

before = state()
version = ctypes.c_int()
result = ctypes.CDLL(sys.argv[1], os.RTLD_NOW).ncclGetVersion(ctypes.byref(version))
print(json.dumps([before, state(), result, version.value, open("/proc/self/maps").read()]))
"""


def dynamic_entries(tag):
    section = subprocess.check_output(["objdump", "--private-headers", LIBRARY], text=True)
    return re.findall(rf"^\s*{tag}\s+(\S+)", section, re.M)


class Library(unittest.TestCase):
    def test_soname(self):
        self.assertEqual(dynamic_entries("SONAME"), ["libnccl.so.2"])

    def test_needs_no_driver_or_network_library(self):
        needed = dynamic_entries("NEEDED")
        self.assertIn("libc.so.6", needed)
        self.assertEqual([n for n in needed if re.match("lib(cu|nv|ibverbs|uc[pst])", n)], [])

    def test_exports(self):
        nccl = set(re.findall(r"^nccl\w+", (SOURCE / "tests/abi/exports.txt").read_text(), re.M))
        twins = {f"p{name}" for name in nccl - {"ncclResetDebugInitInternal"}}
        ours = set(re.findall(r"\b(tutti[A-Z]\w*)\(", (SOURCE / "include/tutti.h").read_text()))
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
        # A symbol version would show as a suffix. NVIDIA's library has none.
        self.assertEqual({line.split()[-1] for line in symbols.splitlines()}, nccl | twins | ours)

    def test_embeds_the_ptx_that_was_assembled(self):
        require_cuda()
        for name in ("compute_80.ptx", "compute_90.ptx"):
            ptx = (BUILD / "kernels/cuda" / name).read_bytes()
            self.assertTrue(ptx in LIBRARY.read_bytes(), f"{name} was changed on its way in")

    def test_loading_starts_and_opens_nothing(self):
        report = subprocess.check_output([sys.executable, "-c", LOAD, LIBRARY], text=True)
        before, after, result, version, mapped = json.loads(report)
        self.assertEqual((result, version), (0, 23007))
        self.assertEqual(after, before)
        self.assertNotRegex(mapped, "libcuda|libnvidia")


if __name__ == "__main__":
    unittest.main(verbosity=2)
