"""The benchmarks on simulated GPUs."""

import json
import re
import shlex
import tempfile
import time
import unittest
from pathlib import Path

from tests.buildtree import require_cuda
from tests.perf.bench import BENCHES, OPS, QUICK, TYPES, command, run, simulator, torchrun_variables


def simulate(bench, options, fault="", **variables):
    require_cuda()
    return run(command(bench, f"{QUICK} {options}", fault, "hgx-h100", **variables))


def simulate_job(machine, bench, options, variables):
    """The simulator is started once, so that the tasks share its machine."""
    require_cuda()
    first, *others = [shlex.join(command(bench, f"{QUICK} {options}", **v)) for v in variables]
    script = "".join(f"{other} & " for other in others) + f"{first}; status=$?; wait; exit $status"
    return run([*machine, "sh", "-c", script])


class Simulated(unittest.TestCase):
    def passes(self, bench, options, devices, **variables):
        done = simulate(bench, options, **variables)
        self.assertEqual(done.status, 0, done.err)
        self.assertEqual(set(done.wrong), {("0", "0" if bench == "allreduce" else "N/A")})
        self.assertEqual([int(d) for d in re.findall(r" device +(\d+) ", done.out)], devices)
        return done

    def test_takes_all_gpus_and_says_that_they_are_simulated(self):
        with tempfile.TemporaryDirectory() as folder:
            done = self.passes("alltoall", f"-e 4K -J {folder}/out.json", list(range(8)))
            config = json.loads(Path(folder, "out.json").read_text())["config"]
        self.assertRegex(done.out, "# Memory: GPU, SIMULATED.*not GPU performance")
        self.assertEqual(
            (config["memory"], config["simulated"], config["nprocs"]), ("gpu", True, 8)
        )

    def test_every_type_and_operation(self):
        done = self.passes("allreduce", "-g 3 -d all -o all -e 200 -u 1", [0, 1, 2])
        self.assertEqual(len(done.rows), len(TYPES) * len(OPS))

    def test_every_collective(self):
        for bench in BENCHES:
            done = simulate(bench, "-g 3 -b 48 -e 300K -f 80 -r 1 -u 1")
            self.assertEqual(done.status, 0, done.err)
            self.assertEqual([wrong for wrong, _ in done.wrong], ["0"] * 3)

    def test_threads(self):
        for parallel_init in (0, 1):
            self.passes("alltoall", f"-t 2 -g 2 -p {parallel_init} -e 4K", [0, 1, 2, 3])

    def test_ways_of_calling(self):
        for options in ("-y 1", "-R 1", "-R 2", "-m 2 -z 3"):
            self.passes("allreduce", f"--ranks 2 -e 4K {options}", [0, 1])

    def test_graphs(self):
        self.passes("alltoall", "-t 2 -g 2 -e 4K -G 3 -m 2", [0, 1, 2, 3])
        done = simulate("allreduce", "-g 2 -e 4K -G 2", "short")
        self.assertEqual((done.status, done.wrong), (1, [("2", "2")]))
        for clash in ("-y", "-z"):
            done = simulate("allreduce", f"-G 1 {clash} 1")
            self.assertEqual(done.status, 2)
            self.assertIn(f"Leave out {clash}", done.err)

    def test_sharing_a_gpu_must_be_asked_for(self):
        done = simulate("allreduce", "--ranks 9 -e 1K")
        self.assertEqual(done.status, 2)
        self.assertIn("Set NCCL_MULTI_RANK_GPU_ENABLE=1", done.err)
        self.passes("allreduce", "--ranks 9 -e 1K", [*range(8), 0], NCCL_MULTI_RANK_GPU_ENABLE="on")

    def devices_in_job(self, options, variables):
        done = simulate_job(simulator("hgx-h100"), "allreduce", f"-e 4K {options}", variables)
        self.assertEqual((done.status, done.wrong), (0, [("0", "0")]), done.err)
        found = re.findall(r" device +(\d+) \[(.*)\]", done.out)
        self.assertEqual(len({bus for _, bus in found}), len(found))
        return [int(device) for device, _ in found]

    def test_local_rank_chooses_the_gpu(self):
        tasks = [torchrun_variables(r, 2, 2) | {"LOCAL_RANK": str(3 - r)} for r in range(2)]
        self.assertEqual(self.devices_in_job("", tasks), [3, 2])
        self.assertEqual(self.devices_in_job("-g 2", tasks), [6, 7, 4, 5])

    def test_launcher_that_shows_each_rank_one_gpu(self):
        tasks = [torchrun_variables(r, 2, 2) | {"CUDA_VISIBLE_DEVICES": str(r)} for r in range(2)]
        self.assertEqual(self.devices_in_job("", tasks), [0, 0])

    def test_two_hosts(self):
        machine = simulator("hgx-h100", "--hosts", "2")
        tasks = [
            torchrun_variables(rank, 4, 2)
            | {"GPUSIM_HOST": str(rank // 2), "MASTER_ADDR": "localhost"}
            for rank in range(4)
        ]
        for bench, options in (("alltoall", "-G 2"), ("allreduce", "-d bfloat16 -o all")):
            done = simulate_job(machine, bench, f"-e 4K {options}", tasks)
            self.assertEqual(done.status, 0, done.err)
            self.assertEqual({wrong for wrong, _ in done.wrong}, {"0"})
            self.assertEqual(re.findall(r" device +(\d+) ", done.out), ["0", "1", "0", "1"])

    def test_times_do_not_come_from_events(self):
        """Under Confidential Computing, events give noise."""
        require_cuda()
        for machine, graphs in (("hgx-h100-ppcie", 0), ("hgx-b200-cc", 2)):
            with tempfile.TemporaryDirectory() as folder:
                stats = Path(folder, "stats")
                options = f"{QUICK} -g 2 -b 64 -e 8K -f 2 -G {graphs}"
                prefix = simulator(machine, "--process-stats", str(stats))
                start = time.monotonic()
                done = run([*prefix, *command("allreduce", options)])
                whole_run = time.monotonic() - start
                self.assertNotIn("ElapsedTime", stats.read_text())
            self.assertEqual(done.status, 0, done.err)
            seconds = [float(row[column]) / 1e6 for row in done.rows for column in (5, 9)]
            self.assertEqual(len(seconds), 16)
            self.assertGreater(min(seconds), 0)
            self.assertLess(sum(seconds), whole_run)

    def test_unwritten_element(self):
        done = simulate("allreduce", "-g 2 -e 4K", "short")
        self.assertEqual((done.status, done.wrong), (1, [("2", "2")]))

    def test_host_memory_on_request(self):
        done = simulate("allreduce", "--memory host -e 4K")
        self.assertEqual(done.status, 0, done.err)
        self.assertNotIn("simulated", done.out.lower())


if __name__ == "__main__":
    unittest.main(verbosity=2)
