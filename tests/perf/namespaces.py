"""A cluster of network namespaces on a bridge, which ends with the process that made it."""

import os
import subprocess
import sys
from pathlib import Path

INTERFACE = "eth0"
ISOLATED = "TUTTI_TEST_ISOLATED"


def isolate() -> bool:
    """Starts this program again in a network namespace of its own. False if none can be made."""
    unshare = ["unshare", "--map-root-user", "--net"]
    if ISOLATED in os.environ:
        return True
    probe = "ip link add name probe type veth && unshare --net --mount mount -t sysfs sysfs /sys"
    if subprocess.run([*unshare, "sh", "-c", probe], capture_output=True).returncode:
        return False
    os.execvpe(unshare[0], [*unshare, sys.executable, *sys.argv], os.environ | {ISOLATED: "1"})


def shell(script: str, prefix: list[str] | None = None) -> None:
    subprocess.run([*(prefix or []), "sh", "-ec", script], check=True)


class Node:
    """Its namespaces last as long as a process that waits for the end of our pipe."""

    def __init__(self, index: int, bridge: str, ipv6: bool) -> None:
        self.name = f"node{index}"
        self.address = f"fd77::{index + 1}" if ipv6 else f"10.77.0.{index + 1}"
        # UCX looks for interfaces in /sys, which shows the namespace that mounted it.
        hold = f"mount -t sysfs sysfs /sys; hostname {self.name}; echo; exec cat"
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "--uts", "sh", "-ec", hold],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout and self.holder.stdout.readline()
        pid = self.holder.pid
        self.enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--wd=."]
        shell(f"""ip link add name v{pid} type veth peer name {INTERFACE} netns {pid}
                  ip link set dev v{pid} master {bridge} up""")
        address = f"{self.address}/64 nodad" if ipv6 else f"{self.address}/24"
        shell(
            f"""ip link set dev lo up
                ip link set dev {INTERFACE} addrgenmode none
                ip address add {address} dev {INTERFACE}
                ip link set dev {INTERFACE} up""",
            self.enter,
        )

    def traffic(self, interface: str = INTERFACE) -> tuple[int, int]:
        """The bytes that an interface has received and sent."""
        table = Path(f"/proc/{self.holder.pid}/net/dev").read_text()
        fields = table.split(f"{interface}:")[1].split()
        return int(fields[0]), int(fields[8])


class Cluster:
    def __init__(self, size: int, ipv6: bool = False) -> None:
        assert ISOLATED in os.environ, "this would change the machine's own interfaces"
        shell("ip link add name switch type bridge; ip link set dev switch up")
        self.nodes = [Node(index, "switch", ipv6) for index in range(size)]

    def close(self) -> None:
        for node in self.nodes:
            node.holder.communicate()
        shell("ip link delete dev switch")

    def write_remote_shell(self, path: Path) -> None:
        """A stand-in for ssh, with which mpirun starts its daemons."""
        cases = "".join(
            f"{node.address}) enter='{' '.join(node.enter)}';;\n" for node in self.nodes
        )
        path.write_text(
            f'#!/bin/sh\ncase $1 in\n{cases}esac\nshift\nexec ${{enter:?}} sh -c "$*"\n'
        )
        path.chmod(0o755)
