"""`tutti tune`, and that jobs obey what it writes."""

import json
import re
import shlex
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD
from tests.cli.tool import TOOL, run, short_allreduce, simulated

HOST = "--memory host --ranks 2 --largest 4K"


def picks(setting, audience):
    """The algorithm that a setting gives each size from 1 KiB to 4 KiB."""
    ranges = re.findall(r"([\w-]+) to (\d)K", re.search(rf"{audience}: ([^;]*)", setting)[1])
    return {kib << 10: next(name for name, end in ranges if kib <= int(end)) for kib in (1, 2, 4)}


class Tune(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "my settings.conf")

    def tune(self, words, machine=None, **variables):
        before = simulated(machine) if machine else []
        return run([*before, TOOL, "tune", "--output", self.file, *shlex.split(words)], **variables)

    def answer(self, words, machine=None, **variables):
        done = self.tune(f"{words} --json", machine, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def algorithms_run(self, job):
        done = run(job, NCCL_CONF_FILE=str(self.file), NCCL_DEBUG="TRACE")
        self.assertEqual(done.returncode, 0, done.stderr)
        return {int(size): name for name, size in re.findall(r"runs (\S+) on (\d+)", done.stderr)}

    def test_host_memory(self):
        answer = self.answer(HOST)
        self.assertEqual((answer["memory"], answer["simulated"]), ("host", False))
        self.assertEqual(len(answer["settings"]), 8)
        for name, value in answer["settings"].items():
            self.assertIn(f"\n{name}={value}\n", self.file.read_text())
        for timing in answer["timings"]:
            self.assertEqual(timing["sizes"], [1024, 2048, 4096])
            self.assertGreater(len(timing["measured_us"]), 1)
            self.assertGreater(min(map(min, timing["measured_us"].values())), 0)
        job = short_allreduce("--memory host --ranks 2 -b 1K -e 4K -f 2")
        wanted = picks(answer["settings"]["NCCL_TUTTI_ALLREDUCE_ALGO"], "2 cpus")
        self.assertEqual(self.algorithms_run(job), wanted)

    def test_simulated_gpus_mean_nothing(self):
        done = self.tune("allreduce --ranks 2,3", "hgx-h100")
        self.assertEqual(done.returncode, 0, done.stderr)
        for text in (done.stdout, done.stderr, self.file.read_text()):
            self.assertIn("mean nothing", text)
        self.assertRegex(done.stdout, r"on 3 gpus, in microseconds\n +size .* multicast\n +1K ")
        job = [*simulated("hgx-h100"), *short_allreduce("-g 3 -b 1K -e 4K -f 2")]
        self.assertEqual(self.algorithms_run(job), picks(self.file.read_text(), "3 gpus"))

    def test_multicast_runs_only_where_it_can_be_set_up(self):
        machine = "hgx-h100 --gpus-per-host 2 --fail cuMulticastCreate"
        (timing,) = self.answer("allreduce --largest 2K", machine)["timings"]
        self.assertEqual(timing["ranks"], 2)
        self.assertNotIn("multicast", timing["measured_us"])

    def test_a_job_obeys_ranges_that_the_model_would_not_pick(self):
        self.file.write_text("NCCL_TUTTI_ALLREDUCE_ALGO=2 cpus: multicast to 1K, twoshot-flag")
        job = short_allreduce("--memory host --ranks 2 -b 1K -e 2K -f 2")
        self.assertEqual(self.algorithms_run(job), {1024: "multicast", 2048: "twoshot-flag"})

    def test_a_file_is_replaced_only_on_request_and_by_a_whole_result(self):
        self.file.write_text("mine")
        done = self.tune(f"gather {HOST}")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("--force", done.stderr)
        done = self.tune(f"gather {HOST} --force", NCCL_MAX_CTAS="many")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"NCCL_MAX_CTAS(.|\n)*no file is written")
        self.assertEqual(self.file.read_text(), "mine")
        self.answer(f"gather {HOST} --force")
        self.assertRegex(
            self.file.read_text(), r"^# .*\n# .*\nNCCL_TUTTI_GATHER_ALGO=2 cpus: .*\n$"
        )

    def test_a_full_disk_loses_no_measurement(self):
        done = self.tune(f"gather {HOST} --output /dev/full --force")
        self.assertEqual(done.returncode, 1)
        self.assertIn("NCCL_TUTTI_GATHER_ALGO=", done.stdout)

    def test_nothing_to_tune(self):
        for done, text in [
            (self.tune(HOST, NCCL_SHM_DISABLE="1", NCCL_NET="Socket"), "through the network"),
            (self.tune("", CUDA_VISIBLE_DEVICES=""), "--memory host"),
        ]:
            self.assertEqual((done.returncode, self.file.exists()), (1, False))
            self.assertIn(text, done.stderr)

    def test_too_few_gpus(self):
        self.assertIn("two GPUs or more", self.tune("", "hgx-h100 --gpus-per-host 1").stderr)
        self.assertIn("asks for 9 GPUs", self.tune("--ranks 2,9", "hgx-h100").stderr)

    def test_misuse(self):
        for words, text in [
            ("sendrecv", "one algorithm"),
            ("allreduces", "'allreduces'"),
            ("--ranks 1", "2 or more"),
            ("--ranks 2,,4", "1 to 72"),
            ("--ranks 2,3,4,5,6,7,8", "at most 6"),
            ("--largest 3M", "power of two"),
            ("--memory disk", "'disk'"),
            ("--output", "needs a file"),
            (f"--output {shlex.quote(str(BUILD))} --force", "is a folder"),
            ("--output no/such/folder", "cannot write"),
            ("--xml", "'--xml'"),
        ]:
            done = self.tune(words)
            self.assertEqual((done.returncode, done.stdout), (2, ""), words)
            self.assertIn(text, done.stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
