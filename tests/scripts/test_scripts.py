"""The set-up that the scripts share, the count of tests, and configure without a toolkit."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, SOURCE, missing


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def run_here(self, *words, **variables):
        return subprocess.run(
            words,
            cwd=self.folder,
            env=os.environ | {"CI": ""} | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


class WithoutToolkit(InFolder):
    """A tree of the real set-up code and the real search for CUDA, and nothing else."""

    def setUp(self):
        super().setUp()
        self.write("scripts/setup.sh", (SOURCE / "scripts/setup.sh").read_text())
        self.write("m4/tutti_cuda.m4", (SOURCE / "m4/tutti_cuda.m4").read_text())
        self.write("Makefile.am", "CLEANFILES = stale.o\n")
        self.write(
            "configure.ac",
            "AC_INIT([t], [1])\nAC_CONFIG_MACRO_DIRS([m4])\nAM_INIT_AUTOMAKE([foreign])\n"
            "TUTTI_CHECK_CUDA\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        )
        self.write(
            "old/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4'\n"
        )

    def configure_tree(self, options, **variables):
        script = f"set -euo pipefail; source scripts/setup.sh; configure_tree {options}"
        return self.run_here("bash", "-c", script, **variables)

    def test_configure_stops_and_names_the_flag(self):
        self.run_here("autoreconf", "--install")
        for toolkit, cause in (("none", "nvcc was not found"), ("old", "is release 12.4")):
            done = self.run_here("./configure", f"--with-cuda={self.folder / toolkit}")
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stdout, f"error: .*{cause}.*--without-cuda")

    def test_scripts_pass_the_flag_and_say_what_is_left_out(self):
        done = self.configure_tree("", CUDA_HOME=str(self.folder / "old"))
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(done.stdout, "release 12.4.*Left out: the GPU kernels")
        self.assertIn("--without-cuda", self.run_here("./config.status", "--config").stdout)

    def test_ci_leaves_nothing_out(self):
        done = self.configure_tree("--with-cuda=/nonexistent", CI="true")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, "nvcc was not found.*CI=true")

    def test_only_a_changed_configuration_cleans_the_tree(self):
        self.configure_tree("--without-cuda")
        stale = self.write("stale.o", "")
        self.configure_tree("--without-cuda")
        self.assertTrue(stale.exists())
        self.configure_tree("--without-cuda --prefix=/elsewhere")
        self.assertFalse(stale.exists())


class Packages(InFolder):
    def install(self, packages, apt_status=0):
        """With stand-ins for apt-get and sudo, the first of which records how it was called."""
        self.write("scripts/setup.sh", (SOURCE / "scripts/setup.sh").read_text())
        self.write("bin/sudo", '#!/bin/sh\nshift\nexec "$@"\n')
        self.write("bin/apt-get", f'#!/bin/sh\necho "$DEBIAN_FRONTEND $*"\nexit {apt_status}\n')
        self.write("build.log", "")
        script = f"set -euo pipefail; source scripts/setup.sh; install_packages {packages}"
        done = self.run_here("bash", "-c", script, PATH=f"{self.folder}/bin:{os.environ['PATH']}")
        return done, (self.folder / "build.log").read_text()

    def test_installs_only_what_is_missing(self):
        done, calls = self.install("bash")
        self.assertEqual((done.returncode, calls), (0, ""))
        done, calls = self.install("bash absent-tool")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(calls, r"noninteractive .*install --yes --no-\S+ absent-tool\n")

    def test_failure_stops_the_script(self):
        done, _ = self.install("absent-tool", apt_status=100)
        self.assertEqual(done.returncode, 1)
        self.assertIn("build.log", done.stdout)


class Tally(InFolder):
    def tally(self, *programs):
        for number, (result, log) in enumerate(programs):
            self.write(f"{number}.log", log)
            self.write(f"{number}.trs", f":global-test-result: {result}\n")
        logs = [f"{number}.log" for number in range(len(programs))]
        done = self.run_here(SOURCE / "scripts/tally.py", *logs)
        return done.returncode, done.stdout.splitlines()

    def test_counts_the_tests_inside_programs(self):
        outcome = self.tally(
            ("PASS", "[SKIP] a::b\n[====] Synthesis: Tested: 5 | Passing: 5 | Failing: 0 |"),
            ("PASS", "Ran 30 tests in 0.1s\n\nOK (skipped=10)\n"),
            ("PASS", "ok 1 a\nok 2 b # SKIP why\n"),
            ("PASS", ""),
            ("SKIP", ""),
        )
        self.assertEqual(outcome, (0, ["27 passed, 0 failed, 13 skipped"]))

    def test_failures_are_counted_and_shown(self):
        status, lines = self.tally(
            ("FAIL", "[====] Synthesis: Tested: 5 | Passing: 3 | Failing: 2 | Crashing: 1"),
            ("FAIL", "Ran 4 tests in 0.1s\n\nFAILED (failures=1, errors=2)\n"),
            ("FAIL", "ok 1 a\nSegmentation fault\n"),
            ("", ""),
        )
        self.assertEqual((status, lines[-1]), (1, "5 passed, 7 failed"))
        self.assertIn("Segmentation fault", lines)

    def test_slow_programs_are_listed(self):
        self.tally(*[("PASS", "")] * 4)
        for number, end in enumerate((100, 120, 121, 300)):
            os.utime(self.folder / f"{number}.trs", (end, end))
        done = self.run_here(SOURCE / "scripts/tally.py", "0.log", "1.log", "2.log", "3.log")
        self.assertEqual(done.stdout, " 179 s 3\n  20 s 1\n4 passed, 0 failed\n")

    def test_no_tests_is_a_failure(self):
        self.assertEqual(self.tally(), (1, ["0 passed, 0 failed"]))


class Lint(InFolder):
    def test_each_linter_can_fail(self):
        if BUILD != SOURCE or not (SOURCE / ".lint/installed").exists():
            missing("a build in tree, and the linters that scripts/lint installs")
        null = "int f(void)\n{\n    int *p = 0;\n    return *p;\n}\n"
        faults = [
            self.write("ugly.h", "int  x;\n"),
            self.write("null.c", null),
            self.write("same.cu", "__global__ void f(int *p)\n{\n    *p = *p == *p;\n}\n"),
            self.write("unquoted", "#!/bin/sh\nrm $1\n"),
            self.write("untyped.py", "import os\ndef f(x): return x\n"),
        ]
        done = self.run_here(SOURCE / "scripts/lint", *(path.name for path in faults))
        self.assertEqual(done.returncode, 1)
        for finding in (
            "ugly.h.*clang-format-violations",
            "null.c.*NullDereference",
            "same.cu.*redundant-expression",
            "SC2086",
            "F401",
            "no-untyped-def",
        ):
            self.assertRegex(done.stdout, finding)


if __name__ == "__main__":
    unittest.main(verbosity=2)
