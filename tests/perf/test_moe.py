"""moe_bench, and the example of expert routing."""

import json
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, require_cuda
from tests.clients.test_pytorch import free_port
from tests.perf.bench import QUICK, command, run, run_together, simulator, torchrun_variables

SMALL = f"{QUICK} --experts 8 --topk 3 --hidden 256 --tokens 9"
HOST = f"--memory host --ranks 2 {SMALL}"
ROUTINGS = ["uniform", "skewed", "grouped"]


class MoeBench(unittest.TestCase):
    def assert_right(self, done, routings=ROUTINGS):
        self.assertEqual((done.status, done.err), (0, ""), done.out)
        self.assertEqual([(row[0], row[-1]) for row in done.rows], [(r, "0") for r in routings])

    def test_the_default_shape(self):
        done = run(command("moe", f"--memory host --ranks 2 {QUICK} --routing grouped"))
        self.assert_right(done, ["grouped"])
        self.assertIn("experts 256 topk 8 hidden 7168", done.out)
        self.assertEqual(done.rows[0][1:4], ["128", "latency", "fp8"])

    def test_every_mode_and_format(self):
        for mode in ("latency", "throughput"):
            for form in ("fp8", "bf16"):
                options = f"--memory host --ranks 2 -t 2 {SMALL} --mode {mode} --format {form}"
                self.assert_right(run(command("moe", options)))

    def test_graphs_on_simulated_gpus(self):
        require_cuda()
        bench = command("moe", f"--ranks 2 {SMALL} -G 1 -c 2 --routing skewed")
        done = run([*simulator("hgx-h100", "--races"), *bench])
        self.assert_right(done, ["skewed"])
        self.assertIn("SIMULATED", done.out)

    def test_under_a_launcher(self):
        options = f"--memory host {SMALL} --rendezvous 127.0.0.1:{free_port()}"
        first, second = run_together(
            command("moe", options, **torchrun_variables(rank, 2, 2)) for rank in range(2)
        )
        self.assert_right(first)
        self.assertEqual((second.status, second.out), (0, ""))

    def test_planted_faults_are_caught(self):
        for fault, text in [
            ("count", "the count of expert"),
            ("row", "dispatched element 0 of token"),
            ("scale", "dispatched scale 0 of token"),
            ("last-bit", "combined element 0 of token 0"),
            ("unweighted", "combined element"),
        ]:
            with self.subTest(fault):
                done = run(command("moe", f"{HOST} --routing uniform", fault))
                self.assertEqual(done.status, 1)
                self.assertIn(text, done.err)
                self.assertGreater(int(done.rows[0][-1]), 0)

    def test_json_and_bandwidths(self):
        """With every expert chosen, each token goes to the other rank once and comes back twice."""
        options = f"--memory host --ranks 2 {QUICK} --experts 4 --topk 4 --hidden 128 --tokens 5"
        with tempfile.TemporaryDirectory() as folder:
            self.assert_right(run(command("moe", f"{options} -J out.json"), folder))
            report = json.loads(Path(folder, "out.json").read_text())
        self.assertEqual([report["config"][key] for key in ("experts", "topk")], [4, 4])
        self.assertEqual([row["routing"] for row in report["results"]], ROUTINGS)
        row = report["results"][0]
        self.assertEqual(row["round_trip"]["nwrong"], 0)
        for half, key, per_token in [
            ("dispatch", "alg_bw", 4 * 132),
            ("dispatch", "bus_bw", 132),
            ("round_trip", "alg_bw", 4 * (132 + 256)),
            ("round_trip", "bus_bw", 132 + 2 * 256),
        ]:
            self.assertAlmostEqual(row[half][key] * row[half]["time"] * 1e3, 5 * per_token, 2)

    def test_refusals(self):
        for bench, options, text in [
            ("moe", f"{HOST} --experts 7", "2 ranks cannot share equally"),
            ("moe", f"{HOST} --topk 9", "only 8 experts"),
            ("moe", f"{HOST} --hidden 64", "multiple of 128"),
            ("moe", f"{HOST} --routing flat", "uniform, skewed, grouped or all"),
            ("moe", f"{HOST} -G 1", "needs GPUs"),
            ("moe", f"{HOST} -e 1M", "unknown option '-e'"),
            ("alltoall", "--tokens 4", "unknown or ambiguous option"),
        ]:
            done = run(command(bench, options))
            self.assertEqual(done.status, 2, options)
            self.assertIn(text, done.err)


class Example(unittest.TestCase):
    def test_on_simulated_gpus(self):
        require_cuda()
        machine = simulator("hgx-h100", "--races", "--leaks=fail")
        done = run(["env", "NCCL_SOCKET_IFNAME=lo", *machine, str(BUILD / "examples/moe_layer")])
        self.assertEqual((done.status, done.err), (0, ""))
        self.assertEqual(done.out, "3 steps on 4 GPUs gave the right tokens\n")


if __name__ == "__main__":
    unittest.main(verbosity=2)
