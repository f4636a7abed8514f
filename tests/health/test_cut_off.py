"""A host that is cut off in mid-job, wholly or in part. The hosts are network namespaces."""

import subprocess
import tempfile
import time
import unittest

from tests.buildtree import clean_environment, missing
from tests.perf.bench import command, torchrun_variables
from tests.perf.namespaces import Cluster, isolate, shell

NODES = 3
PROMISED_SECONDS = 30


class CutOff(unittest.TestCase):
    def make_nodes(self, count):
        if not ISOLATED:
            missing("iproute2, and user and network namespaces")
        cluster = Cluster(count)
        self.addCleanup(cluster.close)
        return cluster.nodes

    def start(self, nodes, rank, options, interfaces="eth0", stdout=subprocess.DEVNULL):
        variables = torchrun_variables(rank, len(nodes))
        variables |= {"NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": interfaces}
        variables |= {"MASTER_ADDR": nodes[0].address, "MASTER_PORT": "29500"}
        variables |= {"NCCL_TUTTI_PROXY_SPIN": "10"}
        process = subprocess.Popen(
            nodes[rank].enter + command("allreduce", f"--memory host {options}", **variables),
            env=clean_environment(),
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def test_the_others_name_it(self):
        nodes = self.make_nodes(NODES)
        options = "-b 64K -e 64K -c 0 -n 1000000000"
        ranks = [self.start(nodes, rank, options) for rank in range(NODES)]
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

    def test_a_job_outlives_an_interface_and_returns_to_it(self):
        nodes = self.make_nodes(2)
        first, second = (node.holder.pid for node in nodes)
        for rail in 0, 1:
            name = f"rail{rail}"
            shell(f"ip link add {name} netns {first} type veth peer name {name} netns {second}")
            for index, node in enumerate(nodes):
                address = f"10.78.{rail}.{index + 1}/24"
                shell(f"ip address add {address} dev {name}; ip link set {name} up", node.enter)
        for node in nodes:
            shell(
                "until [ $(ip -o link | grep -c 'state UP') = 3 ]; do sleep 0.1; done", node.enter
            )
        table = self.enterContext(tempfile.TemporaryFile("w+"))
        ranks = [
            self.start(nodes, rank, "-b 1M -e 1M -w 0 -n 1 -c 4 -N 0", "rail", table)
            for rank in (0, 1)
        ]

        def await_traffic(interface):
            goal, deadline = nodes[0].traffic(interface)[1] + (8 << 20), time.monotonic() + 60
            while nodes[0].traffic(interface)[1] < goal:
                for rank in ranks:
                    if rank.poll() is not None:
                        self.fail(rank.stderr.read())
                self.assertLess(time.monotonic(), deadline, f"Nothing goes through {interface}")
                time.sleep(0.1)

        await_traffic("rail0")
        shell("ip link set rail0 down", nodes[1].enter)
        await_traffic("rail1")
        shell("ip link set rail0 up", nodes[1].enter)
        await_traffic("rail0")
        for rank in ranks:
            rank.kill()
        self.assertIn("goes through its rail1", "".join(rank.stderr.read() for rank in ranks))
        table.seek(0)
        rows = [line.split() for line in table if line.endswith("\n") and line[0] != "#"]
        self.assertEqual({(row[8], row[12]) for row in rows if row}, {("0", "0")})


if __name__ == "__main__":
    ISOLATED = isolate()
    unittest.main()
