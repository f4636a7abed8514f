"""`tutti plan`, against arithmetic, the library on simulated GPUs, and the manual."""

import re
import unittest

from tests.buildtree import SOURCE
from tests.cli.published import table
from tests.cli.tool import plan, run, short_allreduce, simulated, tutti

MIB = 1 << 20
OPERATIONS = "allreduce reducescatter reduce alltoall allgather gather scatter broadcast sendrecv"


def only(words, **variables):
    (answer,) = plan(words, **variables)["plans"]
    return answer


class Plans(unittest.TestCase):
    def test_bytes_are_those_of_the_algorithm(self):
        ring = {"NCCL_TUTTI_RAIL_ALGO": "ring"}
        for words, variables, algorithm, expected in [
            ("allreduce 1K", {}, "oneshot-flag", 2 * 7 * 1024),
            ("allreduce 1G", {}, "multicast", 1024 * MIB * 9 // 8),
            ("allreduce 1G", {"NCCL_NVLS_ENABLE": "0"}, "twoshot", 2 * 1024 * MIB * 7 // 8),
            ("allreduce 1G --type int8", {}, "twoshot", 2 * 1024 * MIB * 7 // 8),
            ("alltoall 64M", {}, "direct", 56 * MIB),
            ("sendrecv 1.5M", {}, "exchange", 3 * MIB // 2),
            ("allreduce 1M --ranks 1", {}, "copy", 0),
            ("allreduce 64M --ranks 32", ring, "rails", 2 * 8 * MIB * 3 // 4),
            ("alltoall 64M --ranks 32", {}, "rails", 48 * MIB),
        ]:
            answer = only(words, **variables)
            self.assertEqual((answer["algorithm"], answer["link_bytes"]), (algorithm, expected))

    def test_the_library_chooses_alike(self):
        foretold = plan("allreduce 1K 512K --ranks 4 --type float32")["plans"]
        job = [*simulated("hgx-h100"), *short_allreduce("-g 4 -b 1K -e 512K -f 512")]
        log = run(job, NCCL_DEBUG="TRACE").stderr
        logged = set(re.findall(r"Rank 0 runs (\S+) on (\d+) bytes in (\d+) lanes", log))
        for each in foretold:
            self.assertIn((each["algorithm"], str(each["size"]), str(each["lanes"])), logged)

    def test_every_operation_on_the_smallest_and_the_largest_cluster(self):
        for operation in OPERATIONS.split():
            for cluster, domains in [("--ranks 1", 1), ("--ranks 16384 --domain 72", 228)]:
                answer = plan(f"{operation} 1M 1T {cluster}")
                small, large = (each["modelled_us"] for each in answer["plans"])
                self.assertEqual(answer["domains"], domains)
                self.assertTrue(0 < small < large, answer)

    def test_a_long_message_takes_as_long_as_the_nic(self):
        answer = only("sendrecv 1G --ranks 16 --nic 100")
        self.assertAlmostEqual(answer["modelled_busbw"], 12.5, places=1)

    def test_text_says_that_times_are_modelled(self):
        text = tutti("plan allgather --ranks 1024").stdout
        self.assertIn("modelled, not measured", text)
        self.assertRegex(text, r"\n +4096  rails \w+ ")

    def test_misuse(self):
        for words, text in [
            ("", "needs an operation"),
            ("allreduces", "'allreduces'"),
            ("allreduce 4X", "'4X'"),
            ("allreduce nan", "'nan'"),
            ("allreduce 2T", "'2T'"),
            ("allreduce" + " 1K" * 65, "at most 64"),
            ("alltoall 8", "at least 16 bytes"),
            ("reduce --ranks 16385", "1 to 16384"),
            ("reduce --domain 0", "1 to 72"),
            ("reduce --nic", "--nic takes a number"),
            ("reduce --gpu tpu", "'tpu'"),
            ("reduce --type real", "'real'"),
            ("reduce --xml", "'--xml'"),
        ]:
            done = tutti(f"plan {words}")
            self.assertEqual((done.returncode, done.stdout), (2, ""), words)
            self.assertIn(text, done.stderr)

    def test_a_bad_setting_fails_as_a_job_would(self):
        done = tutti("plan allreduce", NCCL_MAX_CTAS="many")
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("NCCL_MAX_CTAS", done.stderr)

    def test_a_file_that_is_not_read_earns_a_warning_as_in_a_job(self):
        done = tutti("plan allreduce", NCCL_CONF_FILE="no/such.conf")
        self.assertEqual(done.returncode, 0)
        self.assertIn("no/such.conf are not read", done.stderr)

    def test_the_manual_has_the_models_present_errors(self):
        self.assertIn(table(), (SOURCE / "docs/tool.md").read_text())


if __name__ == "__main__":
    unittest.main(verbosity=2)
