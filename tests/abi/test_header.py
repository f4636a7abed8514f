"""Our nccl.h against NVIDIA's: the toolkit's, or the file that REFERENCE_NCCL_H names."""

import functools
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.abi.header_facts import differences, facts_of
from tests.buildtree import SOURCE, configured, missing, require_cuda

OURS = SOURCE / "include/nccl.h"
NO_CUDA = ["-DTUTTI_NO_CUDA_HEADERS"]


@functools.cache
def reference():
    require_cuda()
    if "REFERENCE_NCCL_H" in os.environ:
        return facts_of(Path(os.environ["REFERENCE_NCCL_H"]), configured("CUDA_CPPFLAGS"))
    for folder in (configured("CUDA_HOME")[0], "/usr"):
        if (header := Path(folder, "include/nccl.h")).exists():
            return facts_of(header, configured("CUDA_CPPFLAGS"))
    missing("NVIDIA's nccl.h, which this toolkit lacks; give its path in REFERENCE_NCCL_H")


class SameAbi(unittest.TestCase):
    def test_with_cuda_headers(self):
        theirs = reference()
        self.assertEqual(differences(facts_of(OURS, configured("CUDA_CPPFLAGS")), theirs), [])

    def test_without_cuda_headers(self):
        self.assertEqual(differences(facts_of(OURS, NO_CUDA), reference()), [])

    def test_config_is_that_of_the_reported_release(self):
        ours = facts_of(OURS, NO_CUDA)
        self.assertEqual(ours["constant NCCL_VERSION_CODE"], "23007 int")
        self.assertEqual(ours["size ncclConfig_t"], "96")

    def test_changes_are_noticed(self):
        changes = [
            ("ncclMax = 2", "ncclMax = 3", "constant ncclMax"),
            ("NCCL_SHRINK_ABORT 1", "NCCL_SHRINK_ABORT 2", "constant NCCL_SHRINK_ABORT"),
            ("#define NCCL_COMM_NULL NULL", "", "constant NCCL_COMM_NULL"),
            ("int splitShare;", "long splitShare;", "field ncclConfig_t.trafficClass"),
            ("0x74685283", "0x74685284", "initial ncclSimInfo_t.magic"),
            ("BYTES];", "BYTES + 1];", "size ncclUniqueId"),
            ("void *buff, size_t count", "void *buff, int count", "function pncclBcast"),
            ("TUTTI_ENTRY(ncclResult_t, ncclGroupEnd, void);", "", "function ncclGroupEnd"),
            ("struct CUstream_st *", "void *", "function ncclAllReduce"),
        ]
        text = OURS.read_text()
        for old, new, _ in changes:
            self.assertIn(old, text)
            text = text.replace(old, new)
        with tempfile.TemporaryDirectory() as folder:
            changed = Path(folder, "nccl.h")
            changed.write_text(text)
            found = differences(facts_of(changed, NO_CUDA), reference())
        for _, _, fact in changes:
            self.assertIn(fact, [line.partition(":")[0] for line in found])


class Compiles(unittest.TestCase):
    def check(self, flags, program):
        strict = ["-Wall", "-Wextra", "-Wundef", "-Wpedantic", "-Werror", "-fsyntax-only"]
        for language, standard in (("c", "c11"), ("c++", "c++11")):
            command = ["gcc", "-x", language, f"-std={standard}", f"-I{OURS.parent}", *strict]
            subprocess.run([*command, *flags, "-"], input=program, text=True, check=True)

    def test_alone(self):
        self.check(NO_CUDA, "#include <tutti.h>\nncclConfig_t config = NCCL_CONFIG_INITIALIZER;")

    def test_brings_the_runtime_along(self):
        require_cuda()
        self.check(configured("CUDA_CPPFLAGS"), "#include <nccl.h>\ncudaError_t e = cudaSuccess;")

    def test_runtime_may_follow_our_own_handles(self):
        require_cuda()
        flags = NO_CUDA + configured("CUDA_CPPFLAGS")
        self.check(flags, "#include <nccl.h>\n#include <cuda_runtime.h>\n")


if __name__ == "__main__":
    unittest.main(verbosity=2)
