"""What `make install` lays out, and that the benchmarks work from there."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.perf.bench import run


class Install(unittest.TestCase):
    def test_moved_installation(self):
        with tempfile.TemporaryDirectory() as folder:
            places = {"bindir": "bin", "libdir": "lib", "includedir": "include"}
            settings = [f"{name}=/absent/{place}" for name, place in places.items()]
            subprocess.run(
                ["make", "--silent", "install", f"DESTDIR={folder}", *settings], check=True
            )
            prefix = Path(folder, "absent")
            self.assertEqual(list(prefix.glob("lib/libnccl*")), [])
            for name in ("lib/tutti/libnccl.so", "include/tutti/nccl.h", "include/tutti/tutti.h"):
                self.assertTrue((prefix / name).exists(), name)
            for bench in ("allreduce_bench", "alltoall_bench"):
                program = ["env", "-u", "LD_LIBRARY_PATH", str(prefix / "bin" / bench)]
                done = run([*program, "--memory", "host", "-e", "1K"])
                self.assertEqual(done.status, 0, done.err)
                self.assertIn(f"{prefix}/bin/../lib/tutti/libnccl.so.2", done.out)


if __name__ == "__main__":
    unittest.main(verbosity=2)
