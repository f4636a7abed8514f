"""The benchmarks in host memory: results, reports, faults, and the ways in which a run can end."""

import json
import os
import re
import signal
import tempfile
import unittest
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE, Popen

from tests.buildtree import missing
from tests.perf.bench import BENCHES, OPS, PATIENCE, QUICK, ROOTED, TYPES, command, run


def host(bench, options, fault="", **variables):
    return command(bench, f"--memory host {options}", fault, **variables)


class Results(unittest.TestCase):
    def passes(self, bench, options):
        done = run(host(bench, options))
        self.assertEqual(done.status, 0, done.err)
        self.assertEqual(
            set(done.wrong), {("0", "N/A" if bench in ("alltoall", "sendrecv") else "0")}
        )
        self.assertIn("# Out of bounds values : 0 OK", done.out)
        return done

    def test_every_type_and_operation(self):
        for ranks in (1, 3, 4):
            done = self.passes(
                "allreduce", f"--ranks {ranks} -d all -o all -b 1000 -e 1000 {QUICK}"
            )
            pairs = [(row[2], row[3]) for row in done.rows]
            self.assertEqual(pairs, [(kind, op) for kind in TYPES for op in OPS])

    def test_alltoall_of_every_type(self):
        done = self.passes("alltoall", f"--ranks 3 -d all -b 1000 -e 1000 {QUICK}")
        self.assertEqual([row[2:5] for row in done.rows], [[t, "none", "-1"] for t in TYPES])

    def test_every_collective_and_root(self):
        for bench in BENCHES:
            done = self.passes(bench, f"--ranks 3 -b 48 -e 1M -f 12 -r -1 -u 1 {QUICK}")
            roots = {"0", "1", "2"} if bench in ROOTED else {"-1"}
            self.assertEqual({row[4] for row in done.rows}, roots)
        self.assertEqual(run(host("gather", "--ranks 3 -r 3")).status, 2)

    def test_sizes_are_whole_buffers_as_in_nccl_tests(self):
        done = self.passes("alltoall", f"--ranks 3 -b 10 -e 1000 -f 10 {QUICK}")
        self.assertEqual([row[:2] for row in done.rows], [["0", "0"], ["96", "8"], ["960", "80"]])

    def test_steps(self):
        for options, sizes in (
            ("-b 0 -e 8 -f 2 -d int8", [0, 1, 2, 4, 8]),
            ("--minbytes 1K --maxbytes 2KiB --stepbytes 0.5k", [1024, 1536, 2048]),
            ("-e 64 -N 2", [64, 64]),
        ):
            done = self.passes("allreduce", f"--ranks 2 {options} {QUICK}")
            self.assertEqual([int(row[0]) for row in done.rows], sizes)

    def test_processes_of_several_threads(self):
        done = self.passes("alltoall", f"--ranks 2 -t 2 -e 64K {QUICK}")
        pids = re.findall(r"Rank +\d Group +0 Pid +(\d+)", done.out)
        self.assertEqual([pids.index(pid) for pid in pids], [0, 0, 2, 2])

    def test_ranks_keep_to_their_own_cores(self):
        allowed = os.sched_getaffinity(0)
        if len(allowed) < 2:
            missing("two cores")
        with Popen(host("alltoall", "--ranks 2 -e 1K -N 0"), stdout=PIPE, text=True) as bench:
            header = "".join(takewhile(lambda line: line.startswith("#"), bench.stdout))
            shares = [os.sched_getaffinity(int(pid)) for pid in re.findall(r"Pid +(\d+)", header)]
            bench.kill()
        self.assertEqual((shares[0] & shares[1], shares[0] | shares[1]), (set(), allowed))

    def test_ways_of_calling(self):
        for options in (
            "-m 3 -o mulsum",
            "-z 1",
            "-z 2 -a 0",
            "-z 3 -a 3",
            "-u 1 -c 3",
            "-R 1 -x 1",
        ):
            self.passes("allreduce", f"--ranks 2 -b 1K -e 4K -f 4 -n 3 {options}")

    def test_without_options(self):
        done = run(command("alltoall", "", CUDA_VISIBLE_DEVICES=""))
        self.assertEqual(done.status, 0, done.err)
        self.assertIn("# Memory: host (", done.out)
        self.assertEqual([int(row[0]) for row in done.rows], [128 * 4**i for i in range(10)])

    def test_unchecked_values_are_not_called_right(self):
        done = run(host("allreduce", f"--ranks 2 -e 1K -c 0 {QUICK}"))
        self.assertEqual((done.status, done.wrong), (0, [("N/A", "N/A")]))
        self.assertIn("(not checked)", done.out)

    def test_flags_that_do_not_apply_are_named(self):
        done = self.passes("alltoall", f"--ranks 2 -e 1K -o all -r 1 {QUICK}")
        self.assertIn("-o does not apply", done.out)
        self.assertIn("-r does not apply", done.out)


class WrongValues(unittest.TestCase):
    def fails(self, bench, options, fault):
        done = run(host(bench, f"--ranks 2 -e 4K {QUICK} {options}", fault))
        self.assertEqual(done.status, 1, done.out)
        self.assertRegex(done.out, r"# Out of bounds values : [1-9]\d* FAILED")
        return done

    def test_one_bit_of_one_element_of_any_type(self):
        done = self.fails("allreduce", "-d all -o all", "last-bit")
        self.assertEqual(done.wrong, [("1", "1")] * len(TYPES) * len(OPS))
        self.assertIn("rank 1: element 4095 of 4096 is", done.err)
        done = self.fails("alltoall", "-d all", "last-bit")
        self.assertEqual(done.wrong, [("1", "N/A")] * len(TYPES))

    def test_unwritten_element(self):
        done = self.fails("allreduce", "-d all -o all", "short")
        self.assertEqual({out_of_place for out_of_place, _ in done.wrong}, {"2"})

    def test_writes_outside_the_buffer(self):
        for fault in ("overrun", "underrun"):
            self.assertEqual(self.fails("allreduce", "", fault).wrong, [("1", "1")])

    def test_misplaced_data(self):
        self.assertEqual(self.fails("alltoall", "", "shifted").wrong, [("1023", "N/A")])

    def test_result_of_an_earlier_call(self):
        self.assertEqual(self.fails("allreduce", "-c 2", "stale").wrong, [("1024", "2048")])


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_here(self, bench, options, fault="", **variables):
        return run(host(bench, f"{QUICK} {options}", fault, **variables), self.folder)

    def document(self, name="out.json"):
        return json.loads((self.folder / name).read_text())


class Json(InFolder):
    def test_figures_agree_with_each_other_and_the_table(self):
        for bench, factor in (("allreduce", 4 / 3), ("alltoall", 2 / 3)):
            done = self.run_here(bench, f"--ranks 3 -b 3K -e 48K -f 4 -J {bench}")
            document = self.document(bench)
            self.assertEqual(len(document["results"]), 3)
            bandwidths = []
            for row, result in zip(done.rows, document["results"], strict=True):
                self.assertEqual([str(result[k]) for k in ("size", "count", "type")], row[:3])
                for column, half in ((5, result["out_of_place"]), (9, result["in_place"])):
                    self.assertAlmostEqual(half["time"], float(row[column]), delta=0.51)
                    self.assertAlmostEqual(half["alg_bw"] * half["time"] * 1e3 / result["size"], 1)
                    self.assertAlmostEqual(half["bus_bw"] / half["alg_bw"], factor)
                    bandwidths.append(half["bus_bw"])
            mean = document["average_bus_bandwidth"]["bandwidth"]
            self.assertAlmostEqual(mean * 6 / sum(bandwidths), 1)

    def test_keys(self):
        self.run_here("alltoall", "--ranks 2 -e 1K -C 1 -J out.json", SECRET="hunter2")
        document = self.document()
        self.assertNotIn("hunter2", str(document))
        self.assertEqual((document["version"], document["tutti_format"]), (3, 1))
        self.assertEqual((document["nccl_version"], document["errors"]), (23007, []))
        self.assertEqual(document["out_of_bounds"], {"count": 0, "okay": True})
        self.assertEqual(document["config"]["memory"], "host")
        self.assertEqual([device["rank"] for device in document["config"]["devices"]], [0, 1])
        self.assertLessEqual(document["start_time"], document["end_time"])
        (result,) = document["results"]
        self.assertEqual(set(result["in_place"]), {"cpu_time", "alg_bw", "bus_bw", "nwrong"})
        self.assertEqual(
            (result["out_of_place"]["nwrong"], result["in_place"]["nwrong"]), (0, None)
        )

    def test_existing_file_is_kept(self):
        (self.folder / "out.json").write_text("precious")
        done = self.run_here("allreduce", "--ranks 1 -e 8 -J out.json")
        self.assertEqual((self.folder / "out.json").read_text(), "precious")
        self.assertIn("# Writing JSON output to out.json.0", done.out)
        self.assertEqual(len(self.document("out.json.0")["results"]), 1)

    def test_odd_text_stays_text(self):
        for name, recorded in (('"é\\%s', '"é\\%s'), (os.fsdecode(b"a\xff"), "a?")):
            self.run_here("allreduce", f"--ranks 1 -e 8 -J {name}")
            self.assertEqual(self.document(name)["args"][-1], recorded)

    def test_wrong_values(self):
        self.run_here("allreduce", "--ranks 2 -e 1K -J out.json", "last-bit")
        self.assertEqual(self.document()["out_of_bounds"], {"count": 2, "okay": False})

    def test_full_disk(self):
        done = self.run_here("allreduce", "--ranks 1 -e 8 -J /dev/full")
        self.assertEqual(done.status, 1)
        self.assertIn("cannot write /dev/full: No space", done.err)


class Endings(InFolder):
    """Ranks inherit our pipes, so a run that reaches end of file has left no process behind."""

    def assert_failed(self, cause):
        document = self.document()
        self.assertFalse(document["out_of_bounds"]["okay"])
        self.assertIn(cause, "\n".join(document["errors"]))

    def fails(self, options, fault, cause):
        done = self.run_here("allreduce", f"--ranks 3 -e 1K -J out.json {options}", fault)
        self.assertEqual(done.status, 1)
        self.assertIn(cause, done.err)
        self.assertIn("FAILED (the run did not finish)", done.out)
        self.assert_failed(cause)

    def test_a_call_fails(self):
        self.fails("", "error", "rank 1: the collective failed")

    def test_a_rank_is_killed(self):
        self.fails("", "crash", "rank 1: its process was ended by a signal")

    def test_a_rank_exits_early(self):
        self.fails("", "quit", "rank 1: its process exited before the end")

    def test_a_rank_hangs(self):
        self.fails("-T 1", "hang", "timeout")

    def test_nobody_reads_the_table(self):
        for script in ('"$@" >/dev/full', 'set -o pipefail; "$@" | head -n 20'):
            done = run(["bash", "-c", script, "-", *host("allreduce", "--ranks 2 -e 1K -N 0")])
            self.assertEqual(done.status, 1)

    def interrupt_endless_run(self, number):
        words = host("allreduce", "--ranks 3 -e 1K -N 0 -J out.json")
        with Popen(words, cwd=self.folder, stdout=PIPE, stderr=PIPE, text=True) as bench:
            # A row before the end also shows that rows are not held back.
            next(line for line in bench.stdout if not line.startswith("#"))
            bench.send_signal(number)
            bench.communicate(timeout=PATIENCE)
        return bench.returncode

    def test_terminated(self):
        self.assertEqual(self.interrupt_endless_run(signal.SIGTERM), 1)
        self.assert_failed("stopped by a signal")
        self.assertTrue(self.document()["results"])

    def test_supervisor_is_killed(self):
        self.interrupt_endless_run(signal.SIGKILL)
        self.assertEqual(self.document()["errors"], ["the run has not finished"])


class Refusals(unittest.TestCase):
    def refuses(self, words, cause):
        done = run(words)
        self.assertEqual((done.status, done.out), (2, ""), words)
        self.assertIn(cause, done.err)

    def test_bad_options(self):
        for options, cause in (
            ("-b 4X", "--minbytes takes a size"),
            ("-e nan", "--maxbytes takes a size"),
            ("-i 0", "--stepbytes takes a size"),
            ("-b 2M -e 1M", "more than -e"),
            ("-e 1000G --ranks 64", "Lower -e"),
            ("-n 0", "--iters takes a whole number"),
            ("--ranks 2x", "--ranks takes a whole number"),
            ("--ranks 100 -t 100", "10000 ranks"),
            ("-d float16", "one of int8"),
            ("-o mean", "mulsum"),
            ("--memory cpu", "gpu or host"),
            ("-g 8", "use --ranks 8 or -t 8"),
            ("-y 1", "needs GPUs"),
            ("-J /nonexistent/out.json", "cannot write /nonexistent/out.json"),
            ("--fast", "'--fast'"),
            ("-Q", "'-Q'"),
            ("-e", "-e needs a value"),
            ("8", "unexpected argument '8'"),
        ):
            self.refuses(host("allreduce", options), cause)

    def test_graphs_need_gpus(self):
        self.refuses(host("allreduce", "--cudagraph 1"), "-G needs GPUs")

    def test_flags_of_nccl_tests_that_we_lack(self):
        for flag in ("-D", "-V", "-I", "-K", "-M", "--memory"):
            self.refuses(host("allreduce", f"{flag} 1"), flag)
        self.refuses(host("allreduce", "", NCCL_TESTS_MIN_BW="1"), "NCCL_TESTS_MIN_BW")
        done = run(host("allreduce", "--ranks 1 -e 8 -G 0 -D 0 -I 0 --memory 0"))
        self.assertEqual(done.status, 0)

    def test_gpu_memory_without_a_gpu(self):
        self.refuses(command("alltoall", "--memory gpu", CUDA_VISIBLE_DEVICES=""), "--memory host")


if __name__ == "__main__":
    unittest.main(verbosity=2)
