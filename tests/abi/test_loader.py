"""Which libnccl.so.2 a client gets, with a stand-in for the copy in NVIDIA's wheel."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY, SOURCE

OURS, THEIRS = 23007, 1

WHEEL = f"int ncclGetVersion(int *version) {{ *version = {THEIRS}; return 0; }}"
FRAMEWORK = """
#include <nccl.h>
int linked(int *version) { return ncclGetVersion(version); }
"""
PROFILER = """
#include <nccl.h>
ncclResult_t ncclGetVersion(int *version) {
    ncclResult_t result = pncclGetVersion(version);
    *version = -*version;
    return result;
}
"""

# As in PyTorch with vLLM: the wheel's copy by path, a library that links it, and then by name.
CLIENT = """
import ctypes, json, os, sys

def version(path, function):
    found = ctypes.c_int()
    assert ctypes.CDLL(path, os.RTLD_NOW)[function](ctypes.byref(found)) == 0
    return found.value

ways = {
    "by path": ("wheel/libnccl.so.2", "ncclGetVersion"),
    "linked": ("./libframework.so", "linked"),
    "by name": ("libnccl.so.2", "ncclGetVersion"),
}
print(json.dumps([version(*ways[way]) for way in sys.argv[1:]]))
"""


class Loader(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        for name in ("wheel", "tutti"):
            (self.folder / name).mkdir()
        (self.folder / "tutti/libnccl.so.2").symlink_to(LIBRARY)
        self.compile("wheel/libnccl.so.2", WHEEL, "-Wl,-soname,libnccl.so.2")
        rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/wheel"
        self.compile("libframework.so", FRAMEWORK, "wheel/libnccl.so.2", rpath)

    def compile(self, output, source, *options):
        header = ["-DTUTTI_NO_CUDA_HEADERS", f"-I{SOURCE}/include"]
        words = ["gcc", "-shared", "-fPIC", *header, "-o", output, "-xc", "-", "-xnone", *options]
        subprocess.run(words, input=source, text=True, cwd=self.folder, check=True)

    def execute(self, *words, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        done = subprocess.run(
            words, cwd=self.folder, env=inherited | variables, capture_output=True, text=True
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def versions(self, *ways, **variables):
        return json.loads(self.execute(sys.executable, "-c", CLIENT, *ways, **variables))

    def test_a_preload_wins_but_for_handles_opened_by_path(self):
        self.assertEqual(self.versions("by path", "linked", "by name"), [THEIRS] * 3)
        found = self.versions("by path", "linked", "by name", LD_PRELOAD="tutti/libnccl.so.2")
        self.assertEqual(found, [THEIRS, OURS, OURS])

    def test_the_name_of_the_preloaded_file_does_not_matter(self):
        shutil.copy(LIBRARY, self.folder / "other.so")
        found = self.versions("by path", "linked", "by name", LD_PRELOAD="./other.so")
        self.assertEqual(found, [THEIRS, OURS, OURS])

    def test_the_search_path_loses_to_a_wheel(self):
        self.assertEqual(self.versions("by name", LD_LIBRARY_PATH="tutti"), [OURS])
        self.assertEqual(self.versions("linked", "by name", LD_LIBRARY_PATH="tutti"), [THEIRS] * 2)

    def test_it_can_replace_the_file_in_a_wheel(self):
        shutil.copy(LIBRARY, self.folder / "wheel/libnccl.so.2")
        self.assertEqual(self.versions("by path", "linked", "by name"), [OURS] * 3)

    def test_code_compiled_at_run_time_shares_the_preloaded_library(self):
        self.compile("libframework.so", FRAMEWORK, f"-L{LIBRARY.parent}", "-lnccl", "-Wl,-z,defs")
        found = self.versions("by path", "linked", LD_PRELOAD="tutti/libnccl.so.2")
        self.assertEqual(found, [THEIRS, OURS])

    def test_a_profiler_reaches_us_through_the_twins(self):
        self.compile("profiler.so", PROFILER)
        found = self.versions("linked", LD_PRELOAD="./profiler.so tutti/libnccl.so.2")
        self.assertEqual(found, [-OURS])

    def test_a_process_that_never_calls_it_notices_nothing(self):
        loud = {"NCCL_DEBUG": "TRACE", "NCCL_DEBUG_FILE": "log", "NCCL_MAX_CTAS": "wrong"}
        script = "ls /proc/self/task | wc -l; ls /proc/self/fd; ls"
        plain = self.execute("sh", "-c", script)
        self.assertEqual(
            self.execute("sh", "-c", script, LD_PRELOAD="tutti/libnccl.so.2", **loud), plain
        )


if __name__ == "__main__":
    unittest.main(verbosity=2)
