"""Each way to get Tutti, and each part left out, built and installed outside the tree."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, SOURCE, clean_environment, configured, missing

JOBS = len(os.sched_getaffinity(0))
(VERSION,) = configured("PACKAGE_VERSION")
CUDA_HOME = "".join(configured("CUDA_HOME"))
TOOLKIT = f"--with-cuda={CUDA_HOME or 'no'}"
SHORT = "-b 1K -e 32K -f 32 -n 1 -w 0"


class Installation(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.source, self.prefix = self.folder / f"tutti-{VERSION}", self.folder / "root/usr"
        self.environment = clean_environment() | {"NCCL_SOCKET_IFNAME": "lo"}
        self.environment["NCCL_CONF_FILE"] = "/dev/null"
        for name in ("MAKEFLAGS", "MAKELEVEL", "LD_LIBRARY_PATH", "LD_PRELOAD"):
            self.environment.pop(name, None)

    def shell(self, line, folder=None, succeeds=True):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        place = {"cwd": folder or self.folder, "env": self.environment}
        done = subprocess.run(line, shell=True, **streams, **place)
        self.assertEqual(done.returncode == 0, succeeds, f"{line}\n{done.stdout[-5000:]}")
        return done.stdout

    def unpack(self):
        self.shell(f"tar xf {shlex.quote(str(BUILD))}/tutti-{VERSION}.tar.gz")

    def install(self, options, and_then="true"):
        self.shell(
            f"./configure --enable-werror --prefix={self.prefix} {options} && make -j{JOBS} && "
            f"make install && {and_then}",
            self.source,
        )
        shutil.rmtree(self.source)

    def use(self, with_cuda=bool(CUDA_HOME), simulator=BUILD / "tests/gpusim/run"):
        """The benchmarks fail on a wrong value."""
        self.environment["PATH"] = f"{self.prefix}/bin:{os.environ['PATH']}"
        self.environment["PKG_CONFIG_PATH"] = str(self.prefix / "lib/pkgconfig")
        simulated = f"{shlex.quote(str(simulator))} --machine hgx-h100 --races --"
        runs = [("", "host")] + [(simulated, "gpu")] * with_cuda
        for bench in ("allreduce_bench", "alltoall_bench"):
            for before, memory in runs:
                report = self.shell(f"{before} {bench} --memory {memory} --ranks 2 {SHORT}")
                self.assertIn(f"{self.prefix}/bin/../lib/tutti/libnccl.so.2", report)
        example = self.prefix / "share/doc/tutti/examples/allreduce.c"
        sums = self.shell(f"cc {example} $(pkg-config --cflags --libs tutti) && ./a.out")
        self.assertEqual(sorted(sums.splitlines()), [f"Rank {i} has the sum 10" for i in range(4)])
        self.assertIn(str(self.prefix), self.shell("tutti run cat /proc/self/maps | grep libnccl"))


class Sources(Installation):
    def test_tarball(self):
        self.unpack()
        self.install(f"{TOOLKIT} ACLOCAL=false AUTOCONF=false AUTOMAKE=false")
        self.use()

    def test_clone(self):
        """Of what is committed."""
        if not (SOURCE / ".git").exists():
            self.skipTest("this is no checkout")
        self.shell(f"git clone {SOURCE.as_uri()} {self.source} && autoreconf -fi {self.source}")
        self.install(TOOLKIT, and_then="! git status --porcelain | grep .")
        self.use()

    def test_debian_package(self):
        if not shutil.which("dh"):
            missing("debhelper")
        self.unpack()
        self.environment["CUDA_HOME"] = CUDA_HOME
        profile = "" if CUDA_HOME else "-Ppkg.tutti.nocuda"
        self.shell(f"dpkg-buildpackage -b --no-sign {profile}", self.source)
        shutil.rmtree(self.source)
        self.assertNotRegex(self.shell("dpkg-deb --field tutti_*.deb Depends"), "cuda|ucx|verbs")
        self.shell("dpkg-deb --extract tutti_*.deb root")
        self.assertTrue((self.prefix / "share/man/man1/tutti.1.gz").exists())
        self.use()

    def test_other_toolkit(self):
        """Its kernels run on its own simulator, which is built against its headers."""
        if not (toolkit := os.environ.get("OTHER_CUDA")):
            self.skipTest("OTHER_CUDA names no toolkit")
        self.unpack()
        self.shell(
            f"./configure --enable-werror --prefix={self.prefix} --with-cuda={toolkit} && "
            f"make -j{JOBS} && make install && make -j{JOBS} check-brief",
            self.source,
        )
        self.use(True, self.source / "tests/gpusim/run")


class Without(Installation):
    def build(self, part, *headers):
        """Headers that cannot be compiled stand in for absent ones. The tests must build too."""
        for header in headers:
            path = self.folder / "absent" / header
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("#error this header is absent\n")
        self.environment["C_INCLUDE_PATH"] = str(self.folder / "absent")
        self.unpack()
        self.install(f"{TOOLKIT} --without-{part}", f"make -j{JOBS} check TESTS= check_DATA=")
        del self.environment["C_INCLUDE_PATH"]
        self.use(bool(CUDA_HOME) and part != "cuda")

    def refuses(self, settings, text):
        """A job of several domains runs, and asking for the absent part fails by name."""
        job = f"NCCL_SHM_DISABLE=1 allreduce_bench --memory host --ranks 2 {SHORT}"
        self.shell(job)
        self.assertIn(text, self.shell(f"{settings} {job}", succeeds=False))

    def test_verbs(self):
        self.build("verbs", "infiniband/verbs.h")
        self.refuses("NCCL_NET=IB", "built without")

    def test_ucx(self):
        self.build("ucx", "ucp/api/ucp.h")
        self.refuses("NCCL_NET=UCX", "built without")

    def test_openssl(self):
        self.build("openssl", "openssl/ssl.h", "openssl/opensslconf.h")
        self.shell("umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > key")
        self.refuses("NCCL_TUTTI_TLS=on NCCL_TUTTI_KEY_FILE=key", "built without")

    def test_cuda(self):
        self.build("cuda", "cuda.h", "nvml.h")
        self.assertIn("CUDA", self.shell("allreduce_bench --memory gpu", succeeds=False))


if __name__ == "__main__":
    unittest.main(verbosity=2)
