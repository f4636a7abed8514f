"""What the shipped kernels put on the links of 8 simulated GPUs. These are counts, not times."""

import json
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import require_cuda
from tests.perf.bench import command, run

RANKS = 8
KIB = 1 << 10
MIB = 1 << 20


def launches(bench, size, **variables):
    require_cuda()
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        options = f"-g {RANKS} -d bfloat16 -b {size} -e {size} -n 1 -w 0 -c 0"
        words = command(bench, options, machine="hgx-h100", **variables)
        separator = words.index("--")
        done = run([*words[:separator], "--stats", str(stats), *words[separator:]])
        assert done.status == 0, done.err
        return [json.loads(line) for line in stats.read_text().splitlines()]


class Counts(unittest.TestCase):
    def check(self, records, kernel, link_bytes, **exactly):
        self.assertEqual({record["device"] for record in records}, set(range(RANKS)))
        for record in records:
            self.assertEqual(record["kernel"], f"tutti_{kernel}")
            self.assertEqual({key: record[key] for key in exactly}, exactly)
            self.assertLessEqual(record["blocks"], 32)
            self.assertGreaterEqual(record["link_bytes_out"], link_bytes * 0.98)
            self.assertLessEqual(record["link_bytes_out"], link_bytes * 1.02)

    def test_small_allreduce_takes_one_hop(self):
        for size in (KIB, 32 * KIB):
            records = launches("allreduce", size)
            self.check(records, "allreduce_oneshot_flag", 14 * size, hops=1, fences=0)

    def test_medium_allreduce_takes_two_hops(self):
        records = launches("allreduce", 256 * KIB)
        self.check(records, "allreduce_twoshot_flag", 3.5 * 256 * KIB, hops=2, fences=0)
        records = launches("allreduce", MIB)
        self.check(records, "allreduce_twoshot", 1.75 * MIB, hops=2, fences=2)

    def test_large_allreduce_sends_no_more_than_it_must(self):
        self.check(launches("allreduce", 16 * MIB), "allreduce_multicast", 1.125 * 16 * MIB)
        records = launches("allreduce", 16 * MIB, NCCL_NVLS_ENABLE="0")
        self.check(records, "allreduce_twoshot", 1.75 * 16 * MIB)

    def test_alltoall_takes_one_hop(self):
        self.check(launches("alltoall", KIB), "alltoall_direct_flag", 1.75 * KIB, hops=1, fences=0)
        self.check(launches("alltoall", 8 * MIB), "alltoall_direct", 7 * MIB, hops=1, fences=1)

    def test_a_setting_overrides_the_model(self):
        records = launches("allreduce", MIB, NCCL_TUTTI_ALLREDUCE_ALGO="multicast")
        self.check(records, "allreduce_multicast", 1.125 * MIB, hops=4, fences=2)
        records = launches("alltoall", 64 * KIB, NCCL_TUTTI_ALLTOALL_ALGO="direct", NCCL_MAX_CTAS="1")
        self.check(records, "alltoall_direct", 56 * KIB, blocks=1)


if __name__ == "__main__":
    unittest.main()
