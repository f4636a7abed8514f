"""`tutti run`, from the build tree and from copies that are laid out as an installation."""

import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY
from tests.cli.tool import TOOL, run, tutti

REAL = LIBRARY.resolve()

# As a framework finds it, in a child that keeps no descriptor.
CLIENT = """
import ctypes
ctypes.CDLL("libnccl.so.2").tuttiGetVersion
print(*{line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "libnccl" in line})
"""
IN_A_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CLIENT!r}])"


class InTheBuildTree(unittest.TestCase):
    def preloads(self, before):
        done = tutti("run printenv LD_PRELOAD", LD_PRELOAD=before)
        return done.stdout.strip()

    def test_a_program_gets_this_library(self):
        done = run([TOOL, "run", "--", sys.executable, "-c", IN_A_CHILD])
        self.assertEqual(done.stdout.strip(), str(REAL), done.stderr)

    def test_other_preloads_stay_first_but_another_nccl_does_not(self):
        if " " in str(REAL):
            self.skipTest("the tree's path has a space")
        cases = {
            "": f"{REAL}",
            "libm.so.6 libdl.so.2": f"libm.so.6 libdl.so.2:{REAL}",
            "/absent/libnccl.so.2": f"{REAL}:/absent/libnccl.so.2",
            "libm.so.6 /absent/libnccl.so": f"libm.so.6:{REAL}:/absent/libnccl.so",
            f"{REAL}:libm.so.6": f"{REAL}:libm.so.6",
        }
        for before, after in cases.items():
            self.assertEqual(self.preloads(before), after)

    def test_arguments_and_status_are_the_programs(self):
        done = tutti("""run -- sh -c 'echo "$1"; exit 7' - '--help  me'""")
        self.assertEqual((done.returncode, done.stdout), (7, "--help  me\n"))

    def test_what_cannot_run(self):
        for words, status, text in [
            ("run", 2, "needs a command"),
            ("run --", 2, "needs a command"),
            ("run --fast true", 2, "no option '--fast'"),
            ("run /absent/program", 127, "/absent/program"),
            ("run /dev/null", 126, "/dev/null"),
        ]:
            done = tutti(words)
            self.assertEqual((done.returncode, done.stdout), (status, ""), words)
            self.assertIn(text, done.stderr)


class Moved(unittest.TestCase):
    def install(self, name):
        """Gives the tool and its library."""
        top = Path(self.enter(tempfile.TemporaryDirectory())).resolve()
        tool = top / name / "a/b/bin/tutti"
        tool.parent.mkdir(parents=True)
        shutil.copy(TOOL, tool)
        complaint = run([tool, "run", "true"])
        self.assertEqual(complaint.returncode, 1)
        wanted = Path(complaint.stderr.split("the library ")[1].split(": No such")[0]).resolve()
        self.assertTrue(wanted.is_relative_to(top), wanted)
        wanted.parent.mkdir(parents=True)
        wanted.symlink_to(REAL.name)
        return tool, Path(shutil.copy(REAL, wanted.parent))

    def enter(self, folder):
        self.addCleanup(folder.cleanup)
        return folder.name

    def test_through_a_link_and_with_spaces(self):
        tool, library = self.install("my tools")
        link = Path(self.enter(tempfile.TemporaryDirectory()), "tutti")
        link.symlink_to(tool)
        done = run([link, "run", sys.executable, "-c", IN_A_CHILD])
        self.assertEqual((done.stdout.strip(), done.stderr), (str(library), ""))
        done = run([tool, "run", "printenv", "LD_LIBRARY_PATH"], LD_LIBRARY_PATH="/kept")
        self.assertEqual(done.stdout.strip(), f"{library.parent}:/kept")

    def test_a_path_that_the_loader_would_split(self):
        done = run([self.install("a:b")[0], "run", "true"])
        self.assertEqual(done.returncode, 1)
        self.assertIn("Move Tutti", done.stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
