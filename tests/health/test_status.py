"""`tutti status`, on a benchmark that runs, and on one with a stopped rank."""

import json
import os
import signal
import subprocess
import time
import unittest

from tests.buildtree import BUILD, clean_environment
from tests.perf.bench import command, run

TOOL = str(BUILD / "src/cli/tutti")
CALL = "ncclAllReduce(count=256, float32, sum)"


def status(*options, **arguments):
    done = subprocess.run([TOOL, "status", *options], capture_output=True, text=True, **arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


class OnAJob(unittest.TestCase):
    def setUp(self):
        options = "--memory host --ranks 3 -b 1K -e 1K -c 0 -n 1000000000"
        self.job = subprocess.Popen(
            command("allreduce", options),
            env=clean_environment(),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.addCleanup(self.job.wait)
        self.addCleanup(os.killpg, self.job.pid, signal.SIGKILL)
        self.running = self.await_ranks(3, lambda rank: len(rank["recent_calls"]) == 8)

    def is_ours(self, pid):
        try:
            return os.getsid(pid) == self.job.pid
        except ProcessLookupError:
            return False

    def await_ranks(self, count, condition):
        for _ in range(100):
            self.report = json.loads(status("--json"))
            for communicator in self.report["communicators"]:
                ranks = [rank for rank in communicator["ranks"] if self.is_ours(rank["pid"])]
                if len(ranks) == count and all(map(condition, ranks)):
                    return communicator
            time.sleep(0.1)
        self.fail(self.report)

    def test_it_shows_who_waits_for_whom(self):
        self.assertEqual(self.running["size"], 3)
        self.assertEqual([rank["rank"] for rank in self.running["ranks"]], [0, 1, 2])
        stopped = self.running["ranks"][1]["pid"]
        os.kill(stopped, signal.SIGSTOP)

        def blames_it(rank):
            return any("may be stopped" in wait["which"] for wait in rank["waits_for"])

        stuck = self.await_ranks(2, blames_it)
        self.assertEqual(stuck["id"], self.running["id"])
        self.assertIn({"pid": stopped, "why": "silent"}, self.report["not_shown"])
        for rank in stuck["ranks"]:
            self.assertEqual((rank["state"], rank["gpu"], rank["error"]), ("waiting", None, None))
            wait = next(wait for wait in rank["waits_for"] if wait["rank"] == 1)
            self.assertEqual((wait["pid"], wait["call"]), (stopped, CALL))
            self.assertEqual(wait["host"], os.uname().nodename)
            numbers = [call["number"] for call in rank["recent_calls"]]
            self.assertEqual(numbers, list(range(numbers[0], numbers[0] + 8)))

        text = status()
        self.assertIn(f"Communicator {stuck['id']}, of 3 ranks", text)
        self.assertIn(f" s in {CALL}\n      for rank 1 (process {stopped} on ", text)
        self.assertIn(f"Process {stopped} does not answer", text)

        os.kill(stopped, signal.SIGCONT)
        self.await_ranks(3, lambda rank: rank["state"] == "running")

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_another_user_is_told_nothing(self):
        with open(TOOL, "rb") as tool:  # its folder may be closed to that user
            path = f"/proc/self/fd/{tool.fileno()}"
            text = status("--json", executable=path, pass_fds=[tool.fileno()], user=65534, cwd="/")
        report = json.loads(text)
        self.assertNotIn(self.running["id"], text)
        for rank in self.running["ranks"]:
            self.assertIn({"pid": rank["pid"], "why": "refused"}, report["not_shown"])


class Usage(unittest.TestCase):
    def test_misuse_names_the_word_and_the_help(self):
        for words in [["stats"], ["status", "--xml"]]:
            done = run([TOOL, *words])
            self.assertEqual((done.status, done.out), (2, ""))
            self.assertRegex(done.err, f"'{words[-1]}'.*--help")

    def test_help(self):
        self.assertIn("status", run([TOOL, "--help"]).out)
        self.assertIn("--json", run([TOOL, "status", "--help"]).out)


if __name__ == "__main__":
    unittest.main()
