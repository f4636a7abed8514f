"""NCCL_DEBUG=INFO says once which paths were chosen, and why."""

import re
import unittest

from tests.cli.tool import run, short_allreduce, simulated, with_double

ONE_MACHINE = "the best path that it has. Not the NVLink fabric: all ranks are on one machine."
APART = {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}


def log_of(before, options, **variables):
    done = run([*before, *short_allreduce(options)], **{"NCCL_DEBUG": "INFO"} | variables)
    assert done.returncode == 0, done.stderr
    return done.stderr


def on_gpus(machine, before=(), **variables):
    return log_of([*before, *simulated(machine)], "-g 2 -e 8", NCCL_MAX_CTAS="1", **variables)


class Choices(unittest.TestCase):
    def says(self, log, *texts):
        self.assertEqual([text for text in texts if log.count(text) != 1], [], log)

    def test_one_rank_speaks_for_all(self):
        self.says(
            log_of([], "--memory host --ranks 3 -e 8", NCCL_NVLS_ENABLE="0"),
            "uses shared host memory",
            "Rank 0's domain of 3 uses shared host memory, the best path that it has.\n",
            "Multicast is not used, since on rank 0 NCCL_NVLS_ENABLE is 0.",
            "an all-reduce of floats takes",
        )

    def test_the_algorithms_are_those_that_then_run(self):
        log = log_of([], "--memory host --ranks 2 -b 4 -e 4M -f 2", NCCL_DEBUG="TRACE")
        steps = re.findall(r"(?:floats takes|then) ([\w-]+)(?: from (\d+) bytes)?", log)
        ran = {int(size): name for name, size in re.findall(r"0 runs (\S+) on (\d+) bytes", log)}
        self.assertGreater(len(steps), 1)
        for size in (4 << shift for shift in range(21)):
            foretold = [name for name, least in steps if int(least or 0) <= size][-1]
            self.assertEqual(ran[size], foretold, size)

    def test_a_switch(self):
        self.says(
            on_gpus("hgx-h100", NCCL_TUTTI_ALLREDUCE_ALGO="multicast"),
            f"uses VMM, {ONE_MACHINE}\n",
            "Multicast is used, since",
            "floats takes multicast.",
        )

    def test_failures(self):
        self.says(
            on_gpus("hgx-h100 --no-vmm-export --fail cuCtxEnablePeerAccess"),
            f"uses shared host memory, {ONE_MACHINE} Not VMM: the driver lacks it. "
            "Not legacy IPC: it failed, as a warning has said.\n",
            "since on rank 0 it would need VMM.",
        )

    def test_confidential_computing(self):
        self.says(
            on_gpus("hgx-b200-cc"), "not used, since on rank 0 Confidential Computing forbids it."
        )

    def test_settings_that_leave_only_the_network(self):
        self.says(
            on_gpus("hgx-h100", NCCL_NET="Socket", **APART),
            f"Rank 1's domain of 1 uses only the network, {ONE_MACHINE} "
            "Not VMM: NCCL_P2P_DISABLE is set. Not legacy IPC: NCCL_P2P_DISABLE is set. "
            "Not shared host memory: NCCL_SHM_DISABLE is set.",
            "Multicast is not used, since there are several domains.",
            "The transport between domains is TCP, since NCCL_NET names it.",
            "Rank 1 has the NICs nearest to its GPU (SYS). GPUDirect is not used, since it needs",
        )

    def test_gpudirect(self):
        for level, verdict in (("SYS", "used."), ("PIX", "not used, since that is farther than")):
            self.says(
                on_gpus("hgx-h100", with_double(), NCCL_NET_GDR_LEVEL=level, **APART),
                "The transport between domains is IB, since all ranks have it.",
                f"Rank 0 has the NICs nearest to its GPU (SYS). GPUDirect is {verdict}",
            )

    def test_why_tcp(self):
        for variables, reason in (
            ({"NCCL_IB_DISABLE": "1"}, "a rank has set NCCL_IB_DISABLE."),
            ({"VERBS_DOUBLE_DEVICES": "1,down"}, "verbs failed, as a warning"),
        ):
            log = log_of(with_double(), "--memory host --ranks 1 -t 2 -e 8", **APART, **variables)
            self.says(log, f"The transport between domains is TCP, since {reason}")


if __name__ == "__main__":
    unittest.main(verbosity=2)
