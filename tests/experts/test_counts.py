"""What dispatch and combine move at DeepSeek-V3's shape, on simulated GPUs. These are counts."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, clean_environment, require_cuda

FP8_TOKEN = 7168 + 7168 // 128 * 4
BF16_TOKEN = 2 * 7168
REACH = re.compile(r"rank (\d+) reaches (\d+) GPUs and (\d+) hosts")


def route(test, *options, counts="--stats"):
    """The simulator's records, and for each rank the crossings that its tokens need."""
    require_cuda()
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        suite = ["tests/experts/suite", "--filter", f"deepseek/{test}"]
        done = subprocess.run(
            ["tests/gpusim/run", *options, counts, str(stats), "--", *suite],
            env=clean_environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        records = [json.loads(line) for line in stats.read_text().splitlines()]
    reach = {int(rank): [int(n) for n in rest] for rank, *rest in REACH.findall(done.stdout)}
    assert sorted(reach) == list(range(8)), done.stdout
    return records, reach


class Counts(unittest.TestCase):
    def launches(self, records, kernel):
        """The one launch of each GPU."""
        found = [record for record in records if record["kernel"] == kernel]
        self.assertEqual(sorted(record["device"] for record in found), list(range(8)))
        for record in found:
            self.assertEqual((record["hops"], record["fences"], record["host_accesses"]), (1, 1, 0))
        return found

    def check_bytes(self, moved, needed):
        self.assertGreaterEqual(moved, needed)
        self.assertLessEqual(moved, 1.05 * needed)

    def test_a_token_crosses_once_for_each_gpu_and_touches_no_host_memory(self):
        records, reach = route("latency", "--machine", "hgx-b200-cc")
        for record in self.launches(records, "tutti_dispatch"):
            self.check_bytes(record["link_bytes_out"], reach[record["device"]][0] * FP8_TOKEN)
        self.launches(records, "tutti_combine")

    def test_in_throughput_mode_a_token_crosses_the_network_once_each_way(self):
        machine = ["--machine", "hgx-h100", "--hosts", "2"]
        records, reach = route("throughput_on_2x4", *machine, counts="--process-stats")
        crossings = sum(hosts for _, hosts in reach.values())
        moved = sum(record["nic_bytes_out"] for record in records)
        self.check_bytes(moved, crossings * (FP8_TOKEN + BF16_TOKEN))


class MachineCode(unittest.TestCase):
    def test_nothing_spills(self):
        require_cuda()
        for architecture in ("sm_80", "sm_90", "sm_100", "sm_120"):
            report = (BUILD / f"kernels/cuda/experts/{architecture}.txt").read_text()
            self.assertEqual(set(re.findall(r"(\d+) bytes stack frame", report)), {"0"})


if __name__ == "__main__":
    unittest.main()
