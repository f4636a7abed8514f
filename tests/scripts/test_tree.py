"""The tree keeps to its layers, and a tarball holds all of it."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import SOURCE, configured

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.*?)[">]', re.M)
# The headers of plain C: no files, sockets, threads or clocks.
PURE = re.compile(r"<(assert|inttypes|limits|math|std(bool|def|int|lib)|strings?)\.h>")


def layers():
    """The row of each folder in the manual's table."""
    section = (SOURCE / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.M)
    return {folder: i for i, row in enumerate(rows) for folder in re.findall("`(.*?)`", row)}


def may_include(source, target, rows):
    def row_of(path):
        return next((row for folder, row in rows.items() if path.startswith(folder)), -1)

    if source.startswith("algorithms/"):
        return target.startswith(("algorithms/", "src/base/")) or bool(PURE.fullmatch(target))
    if target.startswith("<"):
        return True
    if source.startswith("include/"):
        return target.startswith("include/")
    if source.startswith("src/api/") and target.startswith("include/"):
        return True
    return 0 <= row_of(source) <= row_of(target)


def includes(root):
    """Each pair of a product's file and what it includes: a path in the tree, or <a name>."""
    for top in {folder.split("/")[0] for folder in layers()}:
        for path in (root / top).rglob("*"):
            if path.suffix not in (".c", ".h", ".cu", ".cuh"):
                continue
            for name in INCLUDE.findall(path.read_text()):
                places = [folder / name for folder in (path.parent, root / "include", root)]
                found = next(filter(Path.is_file, places), None)
                target = found.resolve().relative_to(root) if found else f"<{name}>"
                yield str(path.relative_to(root)), str(target)


def offences(root):
    rows = layers()
    return [pair for pair in includes(root) if not may_include(*pair, rows)]


def plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Layers(unittest.TestCase):
    def test_includes_point_down(self):
        self.assertIn(("src/api/entry.h", "include/tutti.h"), includes(SOURCE))
        self.assertEqual(offences(SOURCE), [])

    def test_planted_includes_are_found(self):
        for source, name, target in [
            ("algorithms/plan.c", '"src/comm/comm.h"', "src/comm/comm.h"),
            ("algorithms/plan.c", '"src/cuda/driver.h"', "src/cuda/driver.h"),
            ("algorithms/plan.c", "<sys/socket.h>", "<sys/socket.h>"),
            ("transports/map.c", '"../kernels/host/run.h"', "kernels/host/run.h"),
            ("src/comm/comm.c", "<nccl.h>", "include/nccl.h"),
            ("include/tutti.h", '"src/base/log.h"', "src/base/log.h"),
            ("perf/moe_bench.c", '"tests/support/job.h"', "tests/support/job.h"),
            ("src/unlisted/new.c", '"src/base/log.h"', "src/base/log.h"),
        ]:
            with tempfile.TemporaryDirectory() as folder:
                root = Path(folder).resolve()
                plant(root / source, f"#include {name}\n")
                if not target.startswith("<"):
                    plant(root / target, "")
                self.assertEqual(offences(root), [(source, target)])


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
