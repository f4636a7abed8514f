"""The benchmarks across four nodes, each of which is a network namespace."""

import re
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import missing
from tests.perf.bench import (
    BENCHES,
    OPS,
    QUICK,
    TYPES,
    command,
    mpirun,
    run_together,
    srun_variables,
    torchrun_variables,
)
from tests.perf.namespaces import INTERFACE, Cluster, isolate

NODES = 4
BYTES = 1 << 20
TCP = {"NCCL_NET": "Socket"}
UCX = {"NCCL_NET": "UCX", "UCX_TLS": "tcp", "UCX_NET_DEVICES": INTERFACE}


def task(bench, options, variables):
    return command(bench, f"--memory host {QUICK} -T 100 {options}", **variables)


class OnCluster(unittest.TestCase):
    ipv6 = False

    def setUp(self):
        if not ISOLATED:
            missing("iproute2, and user and network namespaces")
        self.cluster = Cluster(NODES, self.ipv6)
        self.addCleanup(self.cluster.close)
        self.nodes = self.cluster.nodes

    def by_variables(self, bench, options, variables, per_node):
        return [
            self.nodes[rank // per_node].enter + task(bench, options, variables(rank))
            for rank in range(NODES * per_node)
        ]

    def torchrun(self, bench, options, network, per_node=1):
        shared = network | {"MASTER_ADDR": self.nodes[0].address, "MASTER_PORT": "29500"}
        size = NODES * per_node
        return self.by_variables(
            bench, options, lambda rank: shared | torchrun_variables(rank, size, per_node), per_node
        )

    def srun(self, bench, options, network):
        return self.by_variables(
            bench, options, lambda rank: network | srun_variables(rank, NODES, "10.77.0.[1-4]"), 1
        )

    def mpirun(self, bench, options, network):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        agent = Path(folder.name, "remote-shell")
        self.cluster.write_remote_shell(agent)
        hosts = ",".join(node.address for node in self.nodes)
        launcher = mpirun(
            f"-np {NODES} -H {hosts} --mca plm_rsh_agent {agent} --mca plm_rsh_no_tree_spawn 1 "
            f"--mca orte_tmpdir_base {folder.name} --mca rtc ^hwloc"
        )
        words = task(bench, f"{options} --rendezvous {self.nodes[0].address}:29400", network)
        return [self.nodes[0].enter + launcher + words]

    def passes(self, commands):
        runs = run_together(commands)
        self.assertEqual({done.status for done in runs}, {0}, "".join(done.err for done in runs))
        self.assertEqual({wrong for wrong, _ in runs[0].wrong}, {"0"})
        hosts = set(re.findall(r" on +(\S+) device", runs[0].out))
        self.assertEqual(hosts, {node.name for node in self.nodes})
        return runs[0]

    def crosses_the_network(self, launcher, network):
        """Each bench makes at least three calls, and in each most of a buffer leaves every node."""
        for bench in ("alltoall", "allreduce"):
            before = [node.traffic() for node in self.nodes]
            done = self.passes(launcher(bench, f"-e {BYTES}", network | {"NCCL_DEBUG": "INFO"}))
            self.assertIn(f"by {network.get('NCCL_NET', 'Socket')} on {INTERFACE}", done.err)
            for node, earlier in zip(self.nodes, before, strict=True):
                for now, then in zip(node.traffic(), earlier, strict=True):
                    self.assertGreater(now - then, 3 * BYTES * (NODES - 1) // NODES, bench)


class IPv4(OnCluster):
    def test_mpirun_on_tcp(self):
        self.crosses_the_network(self.mpirun, TCP)

    def test_mpirun_on_ucx(self):
        self.crosses_the_network(self.mpirun, UCX)

    def test_torchrun_on_tcp(self):
        self.crosses_the_network(self.torchrun, TCP)

    def test_torchrun_on_ucx(self):
        self.crosses_the_network(self.torchrun, UCX)

    def test_srun_falls_back_to_tcp(self):
        self.crosses_the_network(self.srun, {"NCCL_IB_DISABLE": "1"})

    def test_every_type_and_operation(self):
        for per_node in (2, 3):
            done = self.passes(self.torchrun("allreduce", "-d all -o all -e 4000", TCP, per_node))
            self.assertEqual(done.wrong, [("0", "0")] * len(TYPES) * len(OPS))

    def test_every_other_collective(self):
        for bench in set(BENCHES) - {"allreduce", "alltoall"}:
            self.passes(self.torchrun(bench, "-b 1K -e 1M -f 1024 -r 5", TCP, per_node=2))

    def test_more_ranks_than_rank_0_has_links_to(self):
        self.passes(self.torchrun("alltoall", "-e 4K", TCP, per_node=5))


class IPv6(OnCluster):
    ipv6 = True

    def test_torchrun_on_tcp(self):
        self.crosses_the_network(self.torchrun, TCP)


if __name__ == "__main__":
    ISOLATED = isolate()
    unittest.main(verbosity=2)
