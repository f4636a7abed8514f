"""Percentiles, pairs, required bandwidth, another library, the page and progress.

Where a figure matters the ranks run on the clock of pace.c, so nothing depends on speed."""

import json
import os
import pty
import shutil
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from subprocess import DEVNULL, Popen

from tests.buildtree import BUILD, LIBRARY, clean_environment, require_cuda
from tests.perf.bench import QUICK, command, run, run_together

MEET = f"--rendezvous 127.0.0.1:{10000 + os.getpid() % 9000}"
# At 10 us a call, 4000 bytes move at 0.4 GB/s.
SMALL = f"--memory host -e 4000 {QUICK}"


def paced(bench, options, pace="", **variables):
    variables |= {"LD_PRELOAD": "pace.so", "LD_LIBRARY_PATH": str(BUILD / "tests/perf/.libs")}
    return command(bench, f"{SMALL} {options}", PACE=pace, **variables)


def job(bench, options, hosts, pace=""):
    """A task for each letter of `hosts`, which names its host."""
    shared = {"HOSTS": hosts, "WORLD_SIZE": str(len(hosts)), "NCCL_TUTTI_JOB_TOKEN": "test"}
    return [
        paced(bench, f"{MEET} {options}", pace, RANK=str(rank), **shared)
        for rank in range(len(hosts))
    ]


def slow_lines(done):
    return [line[8:] for line in done.out.splitlines() if line.startswith("# Slow: ")]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def every(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def ends(self, words, status=0):
        done = run(words, self.folder)
        self.assertEqual(done.status, status, done.err)
        return done

    def all_end(self, commands, status=0):
        runs = run_together(commands, self.folder)
        self.assertEqual([done.status for done in runs], [status] * len(runs), runs[0].err)
        return runs[0]

    def document(self):
        return json.loads((self.folder / "out.json").read_text())

    def copy_library(self, name="rival.so"):
        return str(shutil.copy(LIBRARY, self.folder / name))


class Percentiles(InFolder):
    def test_one_slow_iteration_in_twenty(self):
        done = self.ends(paced("allreduce", "--ranks 2 -n 20 --percentiles -J out.json", "spike"))
        self.assertEqual(done.rows[0][5], "59.50")
        self.assertEqual(done.rows[0][13:], ["10.00", "10.00", "1000.00"] * 2)
        half = self.document()["results"][0]["in_place"]
        self.assertEqual([round(half[key]) for key in ("p50", "p90", "p99")], [10, 10, 1000])


class Pairs(InFolder):
    def slow(self, ranks, pace, options=""):
        return slow_lines(self.ends(paced("alltoall", f"--ranks {ranks} --matrix {options}", pace)))

    def test_healthy_ranks(self):
        self.assertEqual(self.slow(3, "", "-J out.json"), [])
        bandwidth = [[None if a == b else 0.4 for b in range(3)] for a in range(3)]
        self.assertEqual(
            self.document()["matrix"], {"size": 4000, "bandwidth": bandwidth, "slow": []}
        )

    def test_slow_rank(self):
        (line,) = self.slow(4, "2>0 2>1 2>3 0>2 1>2 3>2")
        self.assertRegex(
            line, r"^rank 2 on \S+ sends and receives within a host at 0.1 GB/s, where 0.4 is"
        )

    def test_slow_receiver_and_a_link_besides(self):
        rank, link = self.slow(4, "0>1 2>1 3>1 0>3", "-J out.json")
        self.assertRegex(rank, r"^rank 1 on \S+ receives ")
        self.assertRegex(link, r"^link from rank 0 on \S+ to rank 3 on \S+ runs at 0.1 GB/s")
        found = [(f["kind"], f["rank"], f.get("to")) for f in self.document()["matrix"]["slow"]]
        self.assertEqual(found, [("rank", 1, None), ("link", 0, 3)])

    def test_slow_node_among_hosts_that_are_slower_apart_than_within(self):
        tasks = job("alltoall", "--matrix --html out.html", "abbc", "1>0 1>3 2>0 2>3")
        (line,) = slow_lines(self.all_end(tasks))
        self.assertEqual(line, "node <b> sends between hosts at 0.01 GB/s, where 0.04 is typical")
        page = Page(self.folder / "out.html")
        self.assertIn(line, page.text)
        self.assertIn("rank 2 to rank 3: 0.01 GB/s, 25% of typical", page.text)
        red = [cell["fill"].startswith("hsl(8,") for cell in page.every("rect")]
        self.assertEqual((len(red), sum(red)), (12, 4))

    def test_messages_are_checked(self):
        done = self.ends(command("alltoall", f"{SMALL} --ranks 2 --matrix", "message"), 1)
        self.assertIn("rank 1: 1 bytes from rank 0 are wrong", done.err)


class RequiredBandwidth(InFolder):
    def test_the_mean(self):
        self.ends(paced("allreduce", "--ranks 2 --require_busbw 0.399"))
        done = self.all_end(job("allreduce", "--require_busbw 0.401 -n 2 -J out.json", "aa"), 3)
        self.assertIn("too slow: the mean bus bandwidth is 0.4 GB/s", done.err)
        self.assertIs(self.document()["average_bus_bandwidth"]["okay"], False)

    def test_every_pair(self):
        done = self.ends(paced("alltoall", "--ranks 2 --matrix --require_busbw 0.15", "1>0"), 3)
        self.assertIn("the slowest pair, from rank 1 to rank 0, is 0.1 GB/s", done.err)

    def test_a_wrong_value_counts_for_more(self):
        self.ends(command("allreduce", f"{SMALL} --ranks 2 --require_busbw 1e6", "last-bit"), 1)


class Against(InFolder):
    def test_ratios_in_the_table_the_document_and_the_page(self):
        self.copy_library()
        options = "-b 1000 -f 4 --against rival.so -J out.json --html out.html"
        done = self.all_end(job("allreduce", options, "aa", "rival"))
        times = ["10.00", "30.00", "3.00", "30.00", "3.00"]
        self.assertEqual([[row[5], *row[13:]] for row in done.rows], [times] * 2)
        self.assertIn("# Geometric mean ratio : 3.000", done.out)
        document = self.document()
        self.assertEqual(document["against"]["path"], "rival.so")
        self.assertAlmostEqual(document["results"][1]["in_place"]["against"]["bus_bw"], 0.4 / 3)

        heights = {}
        for curve in Page(self.folder / "out.html").every("polyline"):
            last_point = curve["points"].split()[-1]
            heights.setdefault(curve["class"], []).append(-float(last_point.split(",")[1]))
        self.assertEqual(len(heights), 4)
        self.assertLess(heights["ours"][0], heights["theirs"][0], "latency")
        self.assertGreater(heights["ours"][1], heights["theirs"][1], "bandwidth")

    def test_expert_routing_and_a_path_with_spaces(self):
        shape = "--experts 2 --topk 1 --hidden 128 --tokens 1"
        words = command("moe", f"--memory host --ranks 2 {QUICK} {shape} -J out.json")
        done = self.ends([*words, "--against", self.copy_library("a b:c")])
        self.assertEqual([len(row) for row in done.rows], [15] * 3)
        half = self.document()["results"][2]["dispatch"]
        self.assertAlmostEqual(half["against"]["ratio"] * half["time"] / half["against"]["time"], 1)

    def test_simulated_gpus(self):
        require_cuda()
        options = f"--ranks 2 -e 1K {QUICK} --matrix --percentiles --html out.html"
        words = command("alltoall", options, machine="hgx-h100")
        done = self.ends([*words, "--against", self.copy_library()])
        self.assertRegex(done.out, r"ratio : \S+ \(simulated: not GPU performance\)")
        self.assertIn("not GPU performance", Page(self.folder / "out.html").text)

    def test_its_failure_ends_every_task(self):
        self.copy_library()
        options = f"{SMALL} {MEET} --against rival.so -J out.json"
        tasks = [command("allreduce", options, "last-bit", RANK=r, WORLD_SIZE="2") for r in "01"]
        done = self.all_end(tasks, 1)
        self.assertIn("with the other library, rank 1: element", done.err)
        self.assertIn("nothing was compared", self.document()["errors"][0])

    def test_a_library_that_is_no_libnccl(self):
        words = command("allreduce", f"{SMALL} --ranks 1")
        done = self.ends([*words, "--against", str(BUILD / "tests/perf/.libs/pace.so")], 2)
        self.assertIn("does not load as libnccl.so.2", done.err)

    def test_all_tasks_must_ask(self):
        tasks = job("allreduce", "", "aa")
        tasks[1] += ["--against", str(LIBRARY)]
        self.assertIn("--against", self.all_end(tasks, 2).err)


class Html(InFolder):
    def test_it_stands_alone_and_text_stays_text(self):
        name = "<script>&amp;\"'.html"
        self.ends(
            paced("allreduce", f"--ranks 1 -b 0 -f 64 -o all --html {name}", SECRET="hunter2")
        )
        page = Page(self.folder / name)
        self.assertIn(f"--html {name}", page.text)
        self.assertNotRegex((self.folder / name).read_text(), r"hunter2|nan|inf\b|url\([^#]")
        self.assertEqual((len(page.every("h2")), page.every("script")), (6, []))
        self.assertFalse([tag for tag, keys in page.elements if {"src", "href"} & set(keys)])

    def test_a_failed_run_says_so_and_an_existing_file_is_kept(self):
        (self.folder / "out.html").write_text("precious")
        self.ends(command("allreduce", f"{SMALL} --ranks 2 --html out.html", "error"), 1)
        self.assertEqual((self.folder / "out.html").read_text(), "precious")
        self.assertIn("rank 1: the collective failed", Page(self.folder / "out.0.html").text)

    def test_it_does_not_share_a_file_with_the_document(self):
        self.ends(paced("allreduce", "--ranks 1 --html out -J ./out"))
        self.assertIn("allreduce_bench", Page(self.folder / "out").text)
        self.assertTrue(json.loads((self.folder / "out.0").read_text())["results"])

    def test_full_disk(self):
        done = self.ends(paced("allreduce", "--ranks 1 --html /dev/full"), 1)
        self.assertIn("cannot write /dev/full: No space", done.err)


class Progress(unittest.TestCase):
    def test_a_terminal_shows_it_and_is_cleared_when_the_run_is_stopped(self):
        screen, terminal = pty.openpty()
        words = command("allreduce", f"{SMALL} --ranks 2 -b 1000 -f 2 -T 300", "hang")
        words += ["--against", str(LIBRARY)]
        shown = b""
        with Popen(words, env=clean_environment(), stdout=DEVNULL, stderr=terminal) as bench:
            os.close(terminal)
            while b"0 of 3 rows done" not in shown:
                shown += os.read(screen, 256)
            bench.terminate()
            while b"signal" not in shown:
                shown += os.read(screen, 256)
        os.close(screen)
        self.assertRegex(shown, rb"# \d+:\d\d, the other library, 0 of 3 rows done\r +\rallreduce")
        self.assertEqual(bench.returncode, 1)


class Refusals(InFolder):
    def test_bad_options(self):
        for options, cause in (
            ("--require_busbw nan", "takes a number of GB/s"),
            ("--require_busbw 0", "takes a number of GB/s"),
            ("--require_busbw 1 -N 0", "needs a run that ends"),
            ("--matrix=1", "--matrix takes no value"),
            ("--matrix --ranks 1", "2 to 1024 ranks"),
            ("--matrix -e 0", "-e cannot be 0"),
            ("--against missing.so", "cannot read missing.so"),
            ("--against .", "is not a library"),
            ("--html /nonexistent/out.html", "cannot write /nonexistent/out.html"),
        ):
            done = self.ends(command("alltoall", f"{SMALL} {options}"), 2)
            self.assertIn(cause, done.err)
            self.assertEqual(done.out, "")


if __name__ == "__main__":
    unittest.main(verbosity=2)
