"""What the shipped kernels put on the links of 8 simulated GPUs. These are counts, not times."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, LIBRARY, require_cuda
from tests.perf.bench import command, run

RANKS = 8
STAMP_BYTES = 8 * (RANKS - 1)  # with which a rank tells each peer what it has called
KIB = 1 << 10
MIB = 1 << 20


def launches(bench, size, flags="", machine="hgx-h100", switches=(), **variables):
    require_cuda()
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        options = f"-g {RANKS} -d bfloat16 -b {size} -e {size} -n 1 -w 0 -c 0 {flags}"
        words = command(bench, options, machine=machine, **variables)
        separator = words.index("--")
        done = run([*words[:separator], *switches, "--stats", str(stats), *words[separator:]])
        assert done.status == 0, done.err
        records = [json.loads(line) for line in stats.read_text().splitlines()]
        return [record for record in records if record["kernel"] != "tutti_setup"]


class Counts(unittest.TestCase):
    def check(self, records, kernel, link_bytes, **exactly):
        self.assertEqual({record["device"] for record in records}, set(range(RANKS)))
        for record in records:
            self.assertEqual(record["kernel"], f"tutti_{kernel}")
            self.assertEqual({key: record[key] for key in exactly}, exactly)
            self.assertLessEqual(record["blocks"], 32)
            self.assertEqual(record["host_accesses"], 0)
            self.assertFalse(0 < record["patience"] < 1024, "a short wait touched host memory")
            self.assertGreaterEqual(record["link_bytes_out"] - STAMP_BYTES, link_bytes * 0.98)
            self.assertLessEqual(record["link_bytes_out"] - STAMP_BYTES, link_bytes * 1.02)

    def test_small_allreduce_takes_one_hop(self):
        for size in (KIB, 32 * KIB):
            records = launches("allreduce", size)
            self.check(records, "reduce_oneshot_flag", 14 * size, hops=1, fences=0)

    def test_medium_allreduce_takes_two_hops(self):
        records = launches("allreduce", 256 * KIB)
        self.check(records, "reduce_twoshot_flag", 3.5 * 256 * KIB, hops=2, fences=0)
        records = launches("allreduce", MIB)
        self.check(records, "reduce_twoshot", 1.75 * MIB, hops=2, fences=2)

    def test_large_allreduce_sends_no_more_than_it_must(self):
        self.check(launches("allreduce", 16 * MIB), "reduce_multicast", 1.125 * 16 * MIB)
        records = launches("allreduce", 16 * MIB, NCCL_NVLS_ENABLE="0")
        self.check(records, "reduce_twoshot", 1.75 * 16 * MIB)

    def test_alltoall_takes_one_hop(self):
        self.check(launches("alltoall", KIB), "copy_direct_flag", 1.75 * KIB, hops=1, fences=0)
        self.check(launches("alltoall", 8 * MIB), "copy_direct", 7 * MIB, hops=1, fences=1)

    def test_gathering_and_scattering_take_one_hop(self):
        self.check(launches("allgather", KIB), "copy_direct_flag", 1.75 * KIB, hops=1, fences=0)
        self.check(launches("allgather", MIB), "copy_direct", 7 / 8 * MIB, hops=1, fences=1)
        self.check(launches("reducescatter", 8 * MIB), "reduce_oneshot", 7 * MIB, hops=1, fences=1)

    def test_rooted_calls_put_the_buffer_on_no_link_twice(self):
        for bench in ("broadcast", "reduce"):
            records = launches(bench, 8 * MIB)
            self.assertEqual({record["device"] for record in records}, set(range(RANKS)))
            for record in records:
                self.assertLessEqual(record["link_bytes_out"], 1.02 * 8 * MIB)
                self.assertLessEqual(record["link_bytes_in"], 1.02 * 8 * MIB)

    def test_a_message_crosses_once(self):
        self.check(launches("sendrecv", MIB), "exchange_messages", MIB)

    def test_a_group_is_one_launch(self):
        records = launches("allreduce", KIB, "-m 100")
        self.check(records, "batch", 100 * 14 * KIB, blocks=32)
        self.assertEqual(len(records), 2 * RANKS)  # out of place and in place

    def test_a_setting_overrides_the_model(self):
        records = launches("allreduce", MIB, NCCL_TUTTI_ALLREDUCE_ALGO="multicast")
        self.check(records, "reduce_multicast", 1.125 * MIB, hops=4, fences=1)
        records = launches(
            "alltoall", 64 * KIB, NCCL_TUTTI_ALLTOALL_ALGO="direct", NCCL_MAX_CTAS="1"
        )
        self.check(records, "copy_direct", 56 * KIB, blocks=1)


class Confidential(unittest.TestCase):
    """Counts holds hgx-h100 to the same hops and fences."""

    def check_off_the_host(self, records):
        self.assertEqual({record["device"] for record in records}, set(range(RANKS)))
        for record in records:
            self.assertEqual(record["host_accesses"], 0)
            self.assertNotIn(record["patience"], range(1, 8000))

    def check_allreduce(self, **conditions):
        for size, hops, fences in (KIB, 1, 0), (32 * KIB, 1, 0), (256 * KIB, 2, 0), (MIB, 2, 2):
            records = launches("allreduce", size, **conditions)
            self.check_off_the_host(records)
            self.assertEqual({(each["hops"], each["fences"]) for each in records}, {(hops, fences)})
        records = launches("allreduce", 16 * MIB, **conditions)
        self.check_off_the_host(records)
        for record in records:
            self.assertAlmostEqual(record["link_bytes_out"] / (1.75 * 16 * MIB), 1, delta=0.02)

    def test_protected_pcie(self):
        self.check_allreduce(machine="hgx-h100-ppcie")

    def test_encrypted_nvlink(self):
        self.check_allreduce(machine="hgx-b200-cc")

    def test_with_sglangs_variables_and_no_legacy_ipc(self):
        for machine in ("hgx-h100-ppcie", "hgx-b200-cc"):
            self.check_allreduce(
                machine=machine,
                switches=["--no-legacy-ipc"],
                NCCL_NVLS_ENABLE="0",
                NCCL_CUMEM_ENABLE="0",
            )

    def test_a_group_of_many_launches_needs_no_host(self):
        with tempfile.NamedTemporaryFile("r") as stats:
            switches = ["--process-stats", stats.name]
            records = launches("allreduce", 16, "-m 300", "hgx-b200-cc", switches)
            self.assertEqual({json.loads(line)["host_copies"] for line in stats}, {0})
        self.assertGreater(len(records), 2 * RANKS)
        self.check_off_the_host(records)


class MachineCode(unittest.TestCase):
    def test_only_the_batch_kernel_spills_and_only_a_little(self):
        require_cuda()
        for architecture in ("sm_90", "sm_100"):
            report = (BUILD / f"kernels/cuda/{architecture}.txt").read_text()
            frames = re.findall(r"for (\w+)\n +(\d+) bytes stack frame", report)
            self.assertLessEqual(int(dict(frames)["tutti_batch"]), 128)
            others = {size for name, size in frames if name != "tutti_batch"}
            self.assertEqual(others, {"0"}, frames)

    def test_the_library_is_small(self):
        self.assertLess(LIBRARY.stat().st_size, 20e6)


if __name__ == "__main__":
    unittest.main()
