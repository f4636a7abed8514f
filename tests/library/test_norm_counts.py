"""The hops, fences and bytes of calls that no benchmark makes, on 8 simulated GPUs."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY, SOURCE, require_cuda
from tests.library.test_counts import NCCL_LONGEST_THREAD
from tests.perf.bench import run, simulator

RANKS = 8
SGLANG = ("NCCL_NVLS_ENABLE=0", "NCCL_CUMEM_ENABLE=0")

# The most hops and fences. test_counts.py holds the plain all-reduce to the same.
SMALL = {
    "norm:1:16384": (1, 0),  # 32 KiB
    "fp8:2:7168": (1, 0),
    "norm:16:8192": (2, 0),  # 256 KiB
    "fp8:32:16384": (2, 2),  # 1 MiB
}


def launches(machine, calls, as_sglang=False):
    """Yields each call with its launch on each GPU."""
    require_cuda()
    variables, options = (SGLANG, ["--no-legacy-ipc"]) if as_sglang else ((), [])
    client = [sys.executable, str(SOURCE / "tests/library/calls_client.py"), str(LIBRARY), *calls]
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        prefix = simulator(machine, *options, "--stats", str(stats))
        done = run(["env", *variables, *prefix, *client])
        assert done.status == 0, done.err
        records = [json.loads(line) for line in stats.read_text().splitlines()]
    records = [record for record in records if record["kernel"] != "tutti_setup"]
    for device in range(RANKS):
        own = [record for record in records if record["device"] == device]
        yield from zip(calls, own, strict=True)


class GroupedMessages(unittest.TestCase):
    def test_an_alltoall_of_them_takes_one_hop(self):
        """Often enough that every ring comes round, and needs its credits."""
        brief = ["messages:1:512", "messages:12:8192", *["messages:64:8192"] * 8]
        others = ["halves:7:8192"] * 16
        for call, record in launches("hgx-h100", brief + others + brief):
            kind = "brief" if call in brief else "messages"
            self.assertEqual(record["kernel"], f"tutti_exchange_{kind}")
            self.assertEqual(record["hops"], 1, (call, record))

    def test_the_longest_thread_of_a_small_one_is_half_of_nccls(self):
        """All ranks run the same code, but for those that the simulator has kept waiting long."""
        records = [record for _, record in launches("hgx-h100", ["messages:1:512"])]
        prompt = min(record["longest_thread"] for record in records)
        self.assertLessEqual(prompt, NCCL_LONGEST_THREAD["alltoall"] / 2)


class NormCounts(unittest.TestCase):
    def check_small(self, machine, as_sglang=False):
        for call, record in launches(machine, SMALL, as_sglang):
            hops, fences = SMALL[call]
            self.assertIn(record["hops"], range(1, hops + 1), (call, record))
            self.assertLessEqual(record["fences"], fences, (call, record))
            self.assertEqual(record["host_accesses"], 0, (call, record))

    def test_with_multicast(self):
        self.check_small("hgx-h100")

    def test_in_protected_pcie(self):
        self.check_small("hgx-h100-ppcie", as_sglang=True)

    def test_in_cc(self):
        self.check_small("hgx-b200-cc")

    def test_a_large_call_sends_no_more_than_it_must(self):
        least = 2 * (16 << 20) * (RANKS - 1) / RANKS
        for _, record in launches("hgx-b200-cc", ["norm:1024:8192"], as_sglang=True):
            self.assertTrue(least <= record["link_bytes_out"] <= 1.02 * least, record)
            self.assertEqual(record["host_accesses"], 0)


if __name__ == "__main__":
    unittest.main()
