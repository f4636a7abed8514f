"""Usage: stage.py SEED, inside the wrappers that chaos.py puts around it.

Plays one scenario on hosts that are network namespaces. The last line says how it ended.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.buildtree import BUILD
from tests.chaos.scenario import Scenario, draw
from tests.perf.namespaces import INTERFACE, Cluster, shell

FINISHED, FAILED_CLEANLY = 0, 10
HANG_SECONDS = 150
NETWORKS = {"tcp": "Socket", "tls": "Socket", "ucx": "UCX", "verbs": "IB"}


class Stage:
    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario, self.folder = scenario, folder
        self.cluster = Cluster(max(scenario.hosts) + 1)
        (folder / "orders").touch()
        (folder / "key").touch(0o600)
        (folder / "key").write_text(os.urandom(32).hex())
        self.ranks = [self.start(rank) for rank in range(len(scenario.hosts))]

    def variables(self, rank: int) -> dict[str, str]:
        scenario = self.scenario
        variables = {
            "NCCL_COMM_ID": f"{self.cluster.nodes[0].address}:29500",
            "NCCL_TUTTI_JOB_TOKEN": "chaos",
            "NCCL_SOCKET_IFNAME": INTERFACE,
            "NCCL_NET": NETWORKS.get(scenario.transport, "Socket"),
            "NCCL_TUTTI_INIT_TIMEOUT": "20",
            "NCCL_TUTTI_PROXY_SPIN": "5",
            "NCCL_TUTTI_CHUNK_SIZE": "16384",
            "NCCL_MAX_CTAS": "2",
            "GPUSIM_HOST": str(scenario.hosts[rank]),
            "UCX_TLS": "tcp",
            "UCX_NET_DEVICES": INTERFACE,
            "VERBS_DOUBLE_ORDERS": str(self.folder / "orders"),
        }
        if scenario.transport == "tls":
            variables |= {"NCCL_TUTTI_KEY_FILE": str(self.folder / "key"), "NCCL_TUTTI_TLS": "on"}
        carrier = {"system": "SABOTAGE", "driver": "GPUSIM_FAIL"}.get(scenario.fault)
        if carrier and rank == scenario.victim:
            variables[carrier] = scenario.detail
        return variables

    def start(self, rank: int) -> "subprocess.Popen[bytes]":
        scenario = self.scenario
        host = scenario.hosts[rank]
        numbers = [rank, len(scenario.hosts), scenario.hosts[:rank].count(host), scenario.seed]
        words = [str(BUILD / "tests/chaos/rank"), scenario.memory, *map(str, numbers)]
        with open(self.folder / str(rank), "w") as errors:
            return subprocess.Popen(
                [*self.cluster.nodes[host].enter, *words, str(scenario.calls)],
                env=os.environ | self.variables(rank),
                stdout=subprocess.PIPE if rank == scenario.victim else subprocess.DEVNULL,
                stderr=errors,
            )

    def strike(self) -> None:
        """The victim is held still meanwhile, so that a quick job does not outrun its fault."""
        scenario = self.scenario
        victim = self.ranks[scenario.victim]
        if scenario.fault in ("system", "driver"):
            return
        assert victim.stdout
        for _ in range(scenario.line):
            victim.stdout.readline()
        time.sleep(scenario.delay)
        victim.send_signal(signal.SIGKILL if scenario.fault == "kill" else signal.SIGSTOP)
        if scenario.fault == "stop":
            time.sleep(float(scenario.detail))
        elif scenario.fault == "cut":
            node = self.cluster.nodes[scenario.hosts[scenario.victim]]
            shell(f"ip link set dev v{node.holder.pid} nomaster")
        elif scenario.detail:
            (self.folder / "orders").write_text(f"pid={victim.pid} {scenario.detail}\n")
        victim.send_signal(signal.SIGCONT)

    def errors(self, rank: int) -> str:
        return (self.folder / str(rank)).read_text(errors="replace")

    def objection(self, rank: int) -> str | None:
        scenario, status = self.scenario, self.ranks[rank].returncode
        killed = scenario.fault == "kill" and rank == scenario.victim
        if status == FINISHED or (killed and status == -signal.SIGKILL):
            return None
        if status != FAILED_CLEANLY:
            return f"rank {rank} ended with status {status}"
        if scenario.fault == "stop":
            return f"rank {rank} took a stopped rank for dead"
        named = f"Rank {scenario.victim} (process" in self.errors(rank)
        if scenario.fault == "kill" and scenario.line > 2 and "error 6" in self.errors(rank):
            return None if named or "initialisation" in self.errors(rank) else "the wrong cause"
        return None

    def play(self) -> str:
        self.strike()
        end = time.monotonic() + HANG_SECONDS
        for rank, process in enumerate(self.ranks):
            try:
                process.wait(max(end - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                return f"BAD: rank {rank} hangs"
        for objection in filter(None, map(self.objection, range(len(self.ranks)))):
            return f"BAD: {objection}"
        failed = any(each.returncode == FAILED_CLEANLY for each in self.ranks)
        return "errors" if failed else "finished"

    def close(self) -> None:
        for rank, process in enumerate(self.ranks):
            process.kill()
            print(f"rank {rank}, status {process.wait()}: {self.errors(rank)}")
        self.cluster.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(draw(int(sys.argv[1])), Path(folder))
        try:
            ending = stage.play()
        finally:
            stage.close()
    print(ending)


if __name__ == "__main__":
    main()
