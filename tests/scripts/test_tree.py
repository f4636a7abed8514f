"""The tree keeps to its layers, and a tarball holds all of it."""

import re
import subprocess
import unittest
from pathlib import Path

from tests.buildtree import SOURCE, configured

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.*?)[">]', re.M)


def layers():
    """The row of each folder in the manual's table."""
    section = (SOURCE / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.M)
    return {folder: i for i, row in enumerate(rows) for folder in re.findall("`(.*?)`", row)}


def may_include(source, target, rows):
    def row_of(path):
        return next((row for folder, row in rows.items() if path.startswith(folder)), -1)

    if source.startswith("include/"):
        return target.startswith("include/")
    if source.startswith("src/api/") and target.startswith("include/"):
        return True
    return 0 <= row_of(source) <= row_of(target)


def includes():
    """Each pair of a product's file and a file of the tree that it includes."""
    for top in {folder.split("/")[0] for folder in layers()}:
        for path in (SOURCE / top).rglob("*"):
            if path.suffix not in (".c", ".h", ".cu", ".cuh"):
                continue
            for name in INCLUDE.findall(path.read_text()):
                places = [folder / name for folder in (path.parent, SOURCE / "include", SOURCE)]
                if target := next(filter(Path.is_file, places), None):
                    yield str(path.relative_to(SOURCE)), str(target.resolve().relative_to(SOURCE))


class Layers(unittest.TestCase):
    def test_includes_point_down(self):
        rows, pairs = layers(), list(includes())
        self.assertIn(("src/api/entry.h", "include/tutti.h"), pairs)
        self.assertEqual([pair for pair in pairs if not may_include(*pair, rows)], [])

    def test_what_the_rule_forbids(self):
        for pair in [
            ("algorithms/plan.c", "src/comm/comm.h"),
            ("src/comm/comm.c", "include/nccl.h"),
            ("include/tutti.h", "src/base/log.h"),
            ("perf/moe_bench.c", "tests/support/job.h"),
            ("src/unlisted/new.c", "src/base/log.h"),
        ]:
            self.assertFalse(may_include(*pair, layers()), pair)


class Tarball(unittest.TestCase):
    def test_it_holds_what_git_holds(self):
        if not (SOURCE / ".git").exists():
            self.skipTest("this is no checkout")
        words = subprocess.check_output(["make", "--silent", "print-dist-files"], text=True).split()
        listed = {Path(word).resolve() for word in words} | {SOURCE / word for word in words}
        git = ["git", "-c", f"safe.directory={SOURCE}", "ls-files"]
        held = [
            SOURCE / name for name in subprocess.check_output(git, cwd=SOURCE, text=True).split()
        ]
        left_out = [path for path in held if not listed & {path, *path.parents}]
        self.assertEqual([path for path in left_out if path.name != ".gitignore"], [])

    def test_the_debian_package_has_this_version(self):
        (version,) = configured("PACKAGE_VERSION")
        self.assertIn(
            f"tutti ({version})", (SOURCE / "debian/changelog").read_text().split("\n")[0]
        )


if __name__ == "__main__":
    unittest.main(verbosity=2)
