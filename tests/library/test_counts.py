"""What the shipped kernels put on the links of 8 simulated GPUs. These are counts, not times."""

import json
import platform
import re
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, LIBRARY, configured, require_cuda
from tests.perf.bench import command, run, simulator

RANKS = 8
STAMP_BYTES = 8 * (RANKS - 1)  # with which a rank tells each peer what it has called
KIB = 1 << 10
MIB = 1 << 20


# Counted for NCCL 2.30.7 at its defaults, as docs/performance.md tells.
NCCL_LONGEST_THREAD = {"allreduce": 2233, "alltoall": 465, "allgather": 1318, "reducescatter": 1162}
NCCL_HOST_INSTRUCTIONS = {"allreduce": 8993, "alltoall": 25968}
NCCL_INSTRUCTIONS = {
    "multicast": 25.70e6,
    "unicast": 83.45e6,
    "alltoall": 17.74e6,
    "allgather": 45.99e6,
    "reducescatter": 44.49e6,
}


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


def most(key, records):
    return max(record[key] for record in records)


def process(bench, flags):
    with tempfile.NamedTemporaryFile("r") as stats:
        launches(bench, KIB, flags, switches=["--process-stats", stats.name])
        return max(map(json.loads, stats), key=lambda record: len(record["driver_calls"]))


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
        records = launches("allreduce", 16 * MIB)
        self.check(records, "reduce_multicast", 1.125 * 16 * MIB)
        self.assertLessEqual(most("instructions", records), NCCL_INSTRUCTIONS["multicast"])
        records = launches("allreduce", 16 * MIB, NCCL_NVLS_ENABLE="0")
        self.check(records, "reduce_twoshot", 1.75 * 16 * MIB)
        self.assertLessEqual(most("instructions", records), NCCL_INSTRUCTIONS["unicast"])

    def test_other_large_calls_send_no_more_than_they_must(self):
        for bench in ("alltoall", "allgather", "reducescatter"):
            records = launches(bench, 16 * MIB)
            kernel = "reduce_oneshot" if bench == "reducescatter" else "copy_direct"
            self.check(records, kernel, 14 * MIB)
            self.assertLessEqual(most("instructions", records), NCCL_INSTRUCTIONS[bench], bench)

    def test_the_longest_thread_of_a_small_call_is_half_of_nccls(self):
        """All ranks run the same code, but for those that the simulator has kept waiting long."""
        for bench, theirs in NCCL_LONGEST_THREAD.items():
            prompt = min(record["longest_thread"] for record in launches(bench, KIB))
            self.assertLessEqual(prompt, theirs / 2, bench)

    def test_a_collective_takes_four_driver_calls(self):
        fewer, more = (process("allreduce", f"-n {n}")["driver_calls"] for n in (4, 14))
        self.assertEqual(sum(more.values()) - sum(fewer.values()), 4 * 10 * 2 * RANKS)

    def test_enqueueing_takes_half_of_nccls_host_instructions(self):
        require_cuda()
        if platform.machine() != "x86_64" or "-O2" not in configured("CFLAGS"):
            self.skipTest("the count is for x86-64 with -O2")
        done = run([*simulator("hgx-h100"), str(BUILD / "tests/library/steps")])
        self.assertEqual(done.status, 0, done.err)
        counted = dict(line.split() for line in done.out.splitlines())
        for call, theirs in NCCL_HOST_INSTRUCTIONS.items():
            self.assertIn(int(counted[call]), range(100, theirs // 2), call)

    def test_a_communicator_takes_little_memory_and_none_for_one_rank(self):
        self.assertLessEqual(max(process("alltoall", "")["peak_device_bytes"]), 64 * MIB)
        self.assertLess(max(process("alltoall", "-g 1")["peak_device_bytes"]), 64 * KIB)

    def test_launches_may_start_early_where_the_gpu_can(self):
        for expected, conditions in (
            (True, {}),
            (False, {"NCCL_TUTTI_EARLY_LAUNCH": "0"}),
            (False, {"machine": "pcie"}),
        ):
            records = launches("allreduce", KIB, **conditions)
            self.assertEqual({record["may_start_early"] for record in records}, {expected})

    def test_alltoall_takes_one_hop(self):
        self.check(launches("alltoall", KIB), "copy_direct_flag", 1.75 * KIB, hops=1, fences=0)
        self.check(launches("alltoall", 8 * MIB), "copy_direct", 7 * MIB, hops=1, fences=1)

    def test_gathering_and_scattering_take_one_hop(self):
        self.check(launches("allgather", KIB), "copy_direct_flag", 1.75 * KIB, hops=1, fences=0)
        self.check(launches("allgather", MIB), "copy_direct", 7 / 8 * MIB, hops=1, fences=1)
        self.check(launches("reducescatter", KIB), "reduce_oneshot_flag", 1.75 * KIB, hops=1)
        self.check(launches("reducescatter", 8 * MIB), "reduce_oneshot", 7 * MIB, hops=1, fences=1)

    def test_rooted_calls_put_the_buffer_on_no_link_twice(self):
        for bench in ("broadcast", "reduce"):
            records = launches(bench, 8 * MIB)
            self.assertEqual({record["device"] for record in records}, set(range(RANKS)))
            for record in records:
                self.assertLessEqual(record["link_bytes_out"], 1.02 * 8 * MIB)
                self.assertLessEqual(record["link_bytes_in"], 1.02 * 8 * MIB)

    def test_a_message_crosses_once(self):
        self.check(launches("sendrecv", 256 * KIB), "exchange_brief", 256 * KIB)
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
    def built(self, pattern):
        require_cuda()
        paths = list(BUILD.glob(f"kernels/cuda/**/{pattern}"))
        self.assertGreater(len(paths), 1)
        return [path.read_text() for path in paths]

    def test_no_kernel_spills(self):
        for report in self.built("sm_90.txt") + self.built("sm_100.txt"):
            self.assertEqual(set(re.findall(r"(\d+) bytes spill", report)), {"0"}, report)

    def kernels(self):
        for ptx in self.built("compute_90.ptx"):
            yield from re.findall(r"\.entry tutti_(\w+)(.*?)(?=\.entry|\.func|\Z)", ptx, re.S)

    def test_every_kernel_awaits_earlier_ones_before_all_else(self):
        """The simulator starts no kernel early, so only its text shows that."""
        for name, code in self.kernels():
            first = re.search(
                r"griddepcontrol\.wait|\b(bra|call|ret|st|atom|ld(?!\.param))\b", code
            )
            self.assertEqual(first[0], "griddepcontrol.wait", name)

    def test_bulk_kernels_store_nothing_narrower_than_a_vector_but_counters(self):
        """The ends of misaligned buffers are left to functions of their own."""
        bulk = {"reduce_multicast", "copy_direct", "copy_relay", "copy_local", "exchange_messages"}
        kernels = {name: code for name, code in self.kernels() if name in bulk}
        self.assertEqual(kernels.keys(), bulk)
        for name, code in kernels.items():
            widths = set(re.findall(r"(?:ld|st)\.global\.(\S+)", code))
            self.assertEqual(widths - {"u64"}, {"v4.u32"}, name)

    def test_the_library_is_small(self):
        self.assertLess(LIBRARY.stat().st_size, 20e6)


if __name__ == "__main__":
    unittest.main()
