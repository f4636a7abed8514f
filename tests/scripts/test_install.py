"""What `make install` lays out, and that it works after being moved."""

import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import configured
from tests.cli import tool
from tests.perf.bench import run


class MovedInstallation(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        places = {"bindir": "bin", "libdir": "lib", "includedir": "include", "datarootdir": "share"}
        settings = [f"{name}=/absent/{place}" for name, place in places.items()]
        subprocess.run(
            ["make", "--silent", "install", f"DESTDIR={folder.name}", *settings], check=True
        )
        cls.prefix = Path(folder.name, "absent").resolve()

    def output(self, *command, **variables):
        done = tool.run(["env", "-u", "LD_LIBRARY_PATH", *command], **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def require_usual_layout(self):
        """The tool and tutti.pc know the way between the folders that configure was given."""
        folders = [*configured("bindir"), *configured("libdir"), *configured("includedir")]
        if folders != ["${exec_prefix}/bin", "${exec_prefix}/lib", "${prefix}/include"]:
            self.skipTest("the tree is configured with other folders")

    def test_it_shadows_no_nccl(self):
        self.assertEqual(list(self.prefix.glob("lib/libnccl*")), [])
        for name in ("lib/tutti/libnccl.so", "include/tutti/nccl.h", "include/tutti/tutti.h"):
            self.assertTrue((self.prefix / name).exists(), name)

    def test_the_benchmarks(self):
        for bench in ("allreduce_bench", "alltoall_bench"):
            program = ["env", "-u", "LD_LIBRARY_PATH", str(self.prefix / "bin" / bench)]
            done = run([*program, "--memory", "host", "-e", "1K"])
            self.assertEqual(done.status, 0, done.err)
            self.assertIn(f"{self.prefix}/bin/../lib/tutti/libnccl.so.2", done.out)

    def test_the_kernels(self):
        program = [
            self.prefix / "bin/allreduce_bench",
            "-g",
            "2",
            "-b",
            "1K",
            "-e",
            "1K",
            "-n",
            "1",
        ]
        report = self.output(*tool.simulated("hgx-h100 --races"), *program)
        self.assertIn("(simulated)", report)

    def test_the_tool_preloads_its_own_library(self):
        self.require_usual_layout()
        maps = self.output(self.prefix / "bin/tutti", "run", "cat", "/proc/self/maps")
        self.assertIn(f"{self.prefix}/lib/tutti/libnccl.so.2", maps)

    def test_the_example_builds_with_pkg_config(self):
        self.require_usual_layout()
        found = {"PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig")}
        flags = shlex.split(self.output("pkg-config", "--cflags", "--libs", "tutti", **found))
        source, program = self.prefix / "share/doc/tutti/examples/allreduce.c", self.prefix / "sum"
        self.output(*configured("CC"), "-Wall", "-Wextra", "-Werror", source, "-o", program, *flags)
        lines = sorted(self.output(program).splitlines())
        self.assertEqual(lines, [f"Rank {rank} has the sum 10" for rank in range(4)])

    def test_every_program_and_command_has_a_page_with_its_options(self):
        programs = {path.name: [path] for path in self.prefix.glob("bin/*")}
        commands = re.findall(r"^  (\w+) ", self.output(*programs["tutti"], "--help"), re.M)
        self.assertIn("info", commands)
        programs |= {f"tutti-{name}": [*programs["tutti"], name] for name in commands}
        for name, command in programs.items():
            page = (self.prefix / f"share/man/man1/{name}.1").read_text()
            self.assertRegex(page, rf"\n.SH NAME\n{name} \\- [a-z][^.]+\n.SH SYNOPSIS")
            for option in re.findall(r"--\w+", self.output(*command, "--help")):
                self.assertIn(option.replace("-", r"\-"), page)


if __name__ == "__main__":
    unittest.main(verbosity=2)
