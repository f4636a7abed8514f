"""What collectives on windows do on 8 simulated GPUs. These are counts, not times."""

import unittest

from tests.buildtree import BUILD, require_cuda
from tests.library.test_counts import KIB, MIB, RANKS, launches

SIZE = 16 * MIB
NCCL_INSTRUCTIONS = 0.81e6  # of its all-reduce of that size on windows: see docs/performance.md


def on_windows(bench, size, flags="", **conditions):
    """The launches out of place, and those in place."""
    records = launches(bench, size, f"-R 2 {flags}", **conditions)
    by_device = [[each for each in records if each["device"] == gpu] for gpu in range(RANKS)]
    return zip(*(sorted(own, key=lambda each: each["launch"]) for own in by_device), strict=True)


class Counts(unittest.TestCase):
    def check(self, records, link_bytes, **exactly):
        for record in records:
            wanted = {"kernel": "tutti_windows", "fences": 1, "host_accesses": 0, **exactly}
            self.assertEqual({key: record[key] for key in wanted}, wanted)
            self.assertLessEqual(record["blocks"], 32)
            busier = max(record["link_bytes_out"], record["link_bytes_in"])
            self.assertAlmostEqual(busier / link_bytes, 1, delta=0.02)

    def test_multicast_allreduce_executes_no_more_than_nccls(self):
        apart, in_place = on_windows("allreduce", SIZE)
        self.check(apart + in_place, 1.125 * SIZE, hops=4, blocks=4)
        for record in apart + in_place:
            self.assertLessEqual(record["instructions"], 1.1 * NCCL_INSTRUCTIONS)

    def test_confidential_allreduce_sends_no_more_than_it_must(self):
        apart, in_place = on_windows("allreduce", SIZE, machine="hgx-b200-cc")
        self.check(apart + in_place, 1.75 * SIZE, hops=4, blocks=32)

    def test_gathering_and_scattering_use_the_switch_unless_in_place(self):
        for bench, hops in ("allgather", 2), ("reducescatter", 4):
            apart, in_place = on_windows(bench, 4 * MIB)
            self.check(apart, 4 * MIB, hops=hops, blocks=4)
            self.check(in_place, 7 / 8 * 4 * MIB, hops=hops)

    def test_alltoall_skips_the_arena_unless_in_place(self):
        apart, in_place = on_windows("alltoall", 4 * MIB)
        self.check(apart, 7 / 8 * 4 * MIB, hops=2)
        self.assertNotIn("tutti_windows", {record["kernel"] for record in in_place})

    def test_small_calls_keep_their_hops(self):
        for bench, size, hops in (
            ("allreduce", 32 * KIB, 1),
            ("allreduce", 256 * KIB, 2),
            ("allgather", MIB, 1),
            ("reducescatter", MIB, 1),
            ("alltoall", MIB, 1),
        ):
            apart, in_place = on_windows(bench, size)
            self.assertEqual({record["hops"] for record in apart + in_place}, {hops}, bench)

    def test_one_block_will_do(self):
        apart, in_place = on_windows("allreduce", 2 * MIB, NCCL_MAX_CTAS="1")
        self.check(apart + in_place, 1.125 * 2 * MIB, blocks=1)

    def test_a_group_is_one_launch(self):
        apart, in_place = on_windows("allreduce", 2 * MIB, "-m 3")
        self.check(apart + in_place, 3 * 1.125 * 2 * MIB)


class MachineCode(unittest.TestCase):
    def test_the_image_is_small(self):
        require_cuda()
        self.assertLess((BUILD / "kernels/cuda/windows/kernels.fatbin").stat().st_size, 1.5e6)


if __name__ == "__main__":
    unittest.main()
