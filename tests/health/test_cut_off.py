"""A host that is cut off in the middle of a job. The hosts are network namespaces."""

import subprocess
import time
import unittest

from tests.buildtree import clean_environment, missing
from tests.perf.bench import command, torchrun_variables
from tests.perf.namespaces import Cluster, isolate, shell

NODES = 3
PROMISED_SECONDS = 30


class CutOff(unittest.TestCase):
    def start(self, node, rank, first):
        variables = torchrun_variables(rank, NODES) | {"NCCL_NET": "Socket"}
        variables |= {"MASTER_ADDR": first.address, "MASTER_PORT": "29500"}
        variables |= {"NCCL_TUTTI_PROXY_SPIN": "10"}
        options = "--memory host -b 64K -e 64K -c 0 -n 1000000000"
        process = subprocess.Popen(
            node.enter + command("allreduce", options, **variables),
            env=clean_environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def test_the_others_name_it(self):
        if not ISOLATED:
            missing("iproute2, and user and network namespaces")
        cluster = Cluster(NODES)
        self.addCleanup(cluster.close)
        nodes = cluster.nodes
        ranks = [self.start(node, rank, nodes[0]) for rank, node in enumerate(nodes)]
        while nodes[2].traffic()[1] < 4 << 20:
            self.assertIsNone(ranks[2].poll())
            time.sleep(0.1)

        # Its own link stays up, so only silence shows it.
        shell(f"ip link set dev v{nodes[2].holder.pid} nomaster")
        cut = time.monotonic()
        for process in ranks[:2]:
            error = process.communicate(timeout=120)[1]
            self.assertLess(time.monotonic() - cut, PROMISED_SECONDS, error)
            self.assertRegex(error, r"ank 2 \(process \d+ on node2\).*ncclAllReduce")
            self.assertNotEqual(process.returncode, 0)


if __name__ == "__main__":
    ISOLATED = isolate()
    unittest.main()
