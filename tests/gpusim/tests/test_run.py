"""`run`, with a program that nvcc has linked against the toolkit's own runtime."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, SOURCE

RUN = BUILD / "tests/gpusim/run"
CLIENT = BUILD / "tests/gpusim/tests/client"
SUMMARY = SOURCE / "tests/gpusim/summarise.py"
STOPPED = 70

PTX = """.version 8.2
.target sm_90
.address_size 64
.visible .entry {name}(.param .u64 p) {{
    .reg .b64 %p;
    ld.param.u64 %p, [p];
    st.global.u32 [%p], 7;
    ret;
}}
"""


def execute(*words, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NCCL_", "CUDA_"))}
    return subprocess.run(
        words, env=environment | variables, capture_output=True, text=True, timeout=120
    )


def simulate(*words, **variables):
    return execute(RUN, "--machine", "hgx-h100", *words, **variables)


class Run(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def expect(self, result, status, text):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(text, result.stdout + result.stderr)

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def test_the_newest_ptx_that_fits_is_run(self):
        self.expect(simulate("--", CLIENT), 0, "(simulated): 1900, cudaSuccess")
        self.expect(simulate("--compute-capability", "8.0", "--", CLIENT), 0, ": 1800, cudaSuccess")

    def test_a_runtime_function_that_is_not_simulated_stops_by_name(self):
        result = simulate("--", CLIENT, "managed")
        self.expect(result, STOPPED, "cudaMallocManaged: this function is not simulated")

    def test_the_status_is_passed_on(self):
        self.assertEqual(simulate("--", "sh", "-c", "exit 3").returncode, 3)
        self.expect(simulate("--", "sh", "-c", "kill -9 $$"), 137, "Killed")
        self.expect(simulate("--", "no-such-program"), 127, "cannot run no-such-program")

    def test_a_stopped_child_fails_a_command_that_ignores_it(self):
        result = simulate("--", "sh", "-c", '"$0" overrun; true', CLIENT)
        self.expect(result, STOPPED, "cudaMemset: byte 4096 of the destination")

    def test_signals_reach_the_command(self):
        script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
        words = [RUN, "--machine", "hgx-h100", "--", "sh", "-c", script]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(), 9)

    def test_the_environment_is_extended(self):
        words = ["--", "sh", "-c", 'echo "$NCCL_SOCKET_IFNAME $LD_PRELOAD"']
        self.expect(simulate(*words, LD_PRELOAD="libm.so.6"), 0, "lo libm.so.6:/")
        self.expect(simulate(*words, NCCL_SOCKET_IFNAME="veth0"), 0, "veth0 /")

    def test_libraries_are_found_by_name(self):
        script = (
            "import ctypes as c; n = c.c_uint(); nvml = c.CDLL('libnvidia-ml.so.1');"
            "print(c.CDLL('libcuda.so.1').cuInit(0), nvml.nvmlInit_v2(),"
            "nvml.nvmlDeviceGetCount_v2(c.byref(n)), n.value)"
        )
        self.expect(simulate("--", sys.executable, "-c", script), 0, "0 0 0 8")

    def test_it_works_in_a_folder_with_awkward_characters(self):
        home = self.folder / "a b:c"
        home.mkdir()
        shutil.copy(RUN, home)
        (home / ".libs").symlink_to(RUN.parent / ".libs")
        self.expect(execute(home / "run", "--machine", "hgx-h100", "--", CLIENT), 0, "1900")

    def test_launches_and_processes_are_counted_in_separate_files(self):
        stats, processes = self.folder / "stats", self.folder / "processes"
        stats.write_text("stale\n")
        options = ["--stats", stats, "--process-stats", processes]
        self.expect(simulate(*options, "--", "sh", "-c", 'cd /; "$0"; "$0"', CLIENT), 0, "1900")
        launches = [(s["kernel"], s["device"], s["blocks"]) for s in self.lines("stats")]
        self.assertEqual(launches, [("report", 2, 3)] * 2)
        first, second = self.lines("processes")
        self.assertNotEqual(first["pid"], second["pid"])
        self.assertEqual(first["runtime_calls"]["cudaMalloc"], 1)
        self.assertEqual(first["driver_calls"], {})
        self.assertEqual([peak >= 4096 for peak in first["peak_device_bytes"]].count(True), 1)

    def test_a_process_uses_the_gpus_of_its_host(self):
        options = ["--hosts", "3", "--gpus-per-host", "4", "--stats", self.folder / "stats", "--"]
        self.expect(simulate(*options, CLIENT, GPUSIM_HOST="2"), 0, "1900")
        self.assertEqual([launch["device"] for launch in self.lines("stats")], [2 * 4 + 2])
        self.expect(
            simulate(*options, CLIENT, GPUSIM_HOST="b"), STOPPED, "not the number of a host"
        )
        script = "import socket; print(socket.gethostname())"
        self.expect(simulate(*options, sys.executable, "-c", script, GPUSIM_HOST="2"), 0, "host2-")

    def summarise(self, command, *files, options=()):
        for index, records in enumerate(files):
            (self.folder / str(index)).write_text("".join(json.dumps(r) + "\n" for r in records))
        paths = [self.folder / str(index) for index in range(len(files))]
        return execute(sys.executable, SUMMARY, command, *paths, *options)

    def test_the_summary_takes_the_median_launch_of_the_worst_gpu(self):
        self.expect(simulate("--stats", self.folder / "stats", "--", CLIENT), 0, "1900")
        (real,) = self.lines("stats")
        blocks = [(0, 1), (0, 9000), (0, 2), (1, 4000), (1, 3000), (1, 1)]
        launches = [real | {"device": device, "blocks": count} for device, count in blocks]
        self.expect(self.summarise("launches", launches), 0, "| report | 6 | 3,000 | 0 |")
        self.expect(self.summarise("memory", launches), 1, "0:1 is not a line that `run --process")

    def test_the_summary_adds_up_processes(self):
        process = {"driver_calls": {"cuInit": 1}, "runtime_calls": {}, "peak_device_bytes": [5, 7]}
        busy = process | {"runtime_calls": {"cudaFree": 3}}
        self.expect(self.summarise("memory", [process, busy]), 0, "| 0 | 14 |")
        result = self.summarise("calls", [process] * 2, [busy] * 2, options=["--per", "4"])
        self.assertEqual(result.stdout.splitlines()[2:], ["| cudaFree | 1.5 |"])

    def test_leaks_are_reported_and_can_fail_the_run(self):
        leak = "kept 1 from cudaMalloc (4096 bytes)"
        self.expect(simulate("--leaks", "fail", "--", CLIENT), 0, "1900")
        self.expect(simulate("--leaks", "report", "--", CLIENT, "leak"), 0, leak)
        self.expect(simulate("--leaks", "fail", "--", CLIENT, "leak"), STOPPED, leak)

    def test_calls_fail_on_request(self):
        script = "import ctypes as c; d = c.CDLL('libcuda.so.1'); print(d.cuInit(0), d.cuInit(0))"
        words = ["--", sys.executable, "-c", script]
        self.expect(simulate("--fail", "cuInit:call=2:error=802", *words), 0, "0 802")
        self.expect(simulate("--fail", "cuInit:call=3", *words), 0, "no call matched --fail")

    def test_every_driver_function_is_listed_and_can_fail(self):
        table = (SOURCE / "tests/gpusim/driver/functions.def").read_text()
        names = {symbol: name for name, symbol in re.findall(r"N\((cu\w+), \d+, (\w+)\)", table)}
        exports = execute("nm", "-D", RUN.parent / ".libs/libcuda.so").stdout
        symbols = set(re.findall(r" T (cu\w+)", exports))
        self.assertLessEqual(symbols, set(names))
        symbols -= {"cuInit", "cuGetErrorName", "cuGetErrorString"}
        script = (
            "import ctypes, sys; d = ctypes.CDLL('libcuda.so.1'); d.cuInit(0);"
            "print({d[symbol]() for symbol in sys.argv[1:]})"
        )
        rules = [f"--fail={names[symbol]}:error=802" for symbol in symbols]
        self.expect(simulate(*rules, "--", sys.executable, "-c", script, *symbols), 0, "{802}")

    def test_ptx_is_replaced_or_the_run_fails(self):
        path = self.folder / "mutant.ptx"
        path.write_text(PTX.format(name="report"))
        self.expect(simulate("--replace-ptx", path, "--", CLIENT), 0, ": 7, cudaSuccess")
        path.write_text(PTX.format(name="reporter"))
        self.expect(simulate("--replace-ptx", path, "--", CLIENT), STOPPED, "no module had")

    def test_a_hostile_failure_gives_its_seed(self):
        self.expect(simulate("--hostile", "--seed", "12", "--", "false"), 1, "--seed 12")

    def test_mistakes_are_explained_and_overwrite_nothing(self):
        kept = self.folder / "kept"
        kept.write_text("kept")
        self.expect(execute(RUN, "--help"), 0, "hgx-h100")
        self.expect(execute(RUN, "--", "true"), 2, "name a machine")
        for words, text in [
            ([], "give a command"),
            (["--machine", "dgx", "true"], "no machine 'dgx'"),
            (["--race-check", "true"], "no option --race-check"),
            (["--seed"], "--seed needs a value"),
            (["--seed", "-1", "true"], "whole number"),
            (["--hosts", "19", "true"], "from 1 to 18"),
            (["--gpus-per-host", "0", "true"], "from 1 to 8"),
            (["--cliques", "2", "true"], "NVLink between its hosts"),
            (["--machine", "nvl72", "--hosts", "19", "--cliques", "1", "true"], "from 2 to 19"),
            (["--write-ordering", "some", "true"], "'none', 'owner' or 'all'"),
            (["--broken-peers=1,8", "true"], "from 0 to 7, not '8'"),
            (["--leaks", "true"], "'report' or 'fail'"),
            (["--deadlock-after", "soon", "true"], "number of seconds"),
            (["--fail", "cuMemAlloc_v2", "true"], "without _v2"),
            (["--fail", "cuMemAlloc:call=0", "true"], "number from 1"),
            (["--replace-ptx", self.folder / "absent", "true"], "No such file"),
            (["--process-stats", self.folder / "a/b", "true"], "cannot write"),
            (["no-such-program"], "cannot run"),
        ]:
            with self.subTest(words):
                status = 127 if text == "cannot run" else 2
                self.expect(simulate("--stats", kept, *words), status, text)
                self.assertEqual(kept.read_text(), "kept")


if __name__ == "__main__":
    unittest.main()
