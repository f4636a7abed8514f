"""Jobs on two simulated hgx-b200-cc hosts, as the network between them sees them."""

import json
import secrets
import shlex
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, configured, missing, require_cuda
from tests.perf.bench import run
from tests.perf.namespaces import INTERFACE, Cluster, isolate, shell
from tests.tls.packets import Cable, Capture, flows, record_types
from tests.tls.rank import MARKER

HANDSHAKE, APPLICATION_DATA = 22, 23
NEEDS_KEY = "openssl rand -hex 32.*NCCL_TUTTI_KEY_FILE.*NCCL_TUTTI_TLS=off"


class OnTwoHosts(unittest.TestCase):
    def setUp(self):
        require_cuda()
        if not configured("OPENSSL_LIBS"):
            missing("a build with OpenSSL")
        if not ISOLATED:
            missing("iproute2, and user and network namespaces")
        shell("ip link set dev lo up")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.id_file = self.folder / "id"
        self.key = self.make_key("key")
        self.enter = [[], []]
        self.usual = {
            "NCCL_MAX_CTAS": 1,
            "NCCL_TUTTI_INIT_TIMEOUT": 100,
            "NCCL_TUTTI_PROXY_SPIN": 1,
        }

    def make_key(self, name):
        path = self.folder / name
        path.touch(0o600)
        path.write_text(secrets.token_hex(32) + "\n")
        return {"NCCL_TUTTI_KEY_FILE": path}

    def rank(self, rank, ranks, host=None, memory="gpu", **variables):
        host = rank % 2 if host is None else host
        variables = self.usual | {"GPUSIM_HOST": host} | variables
        settings = [f"{name}={value}" for name, value in variables.items()]
        program = [sys.executable, "-m", "tests.tls.rank", self.id_file, rank, ranks, memory]
        return shlex.join(map(str, [*self.enter[host], "env", *settings, *program]))

    def job(self, *commands):
        """Runs them side by side, and gives the errors by rank, each rank's in their order."""
        self.id_file.unlink(missing_ok=True)
        script = "".join(f"({command}) & " for command in commands) + "wait"
        simulator = [str(BUILD / "tests/gpusim/run"), "--machine", "hgx-b200-cc", "--hosts", "2"]
        self.done = run([*simulator, "--", "sh", "-c", script])
        self.assertNotIn("Traceback", self.done.err)
        self.reports = sorted(map(json.loads, self.done.out.splitlines()), key=lambda r: r["rank"])
        return [report["error"] for report in self.reports]

    def alike(self, ranks, **variables):
        return self.job(*(self.rank(rank, ranks, **variables) for rank in range(ranks)))

    def assert_all_fail(self, errors, count, pattern):
        self.assertEqual(len(errors), count, self.done.err)
        for error in errors:
            self.assertRegex(error, pattern)


class OnLoopback(OnTwoHosts):
    def capture(self, **variables):
        """The flows of a job that succeeds, and which of the markers they hold."""
        capture = Capture()
        self.assertEqual(self.alike(4, **variables), [""] * 4, self.done.err)
        sent = flows(capture.finish())
        unique_id = self.id_file.read_bytes()
        markers = {"payload": MARKER, "id of the split": unique_id[:8], "token": unique_id[8:24]}
        markers |= {f"GPU {each['rank']}": bytes.fromhex(each["uuid"]) for each in self.reports}
        return sent, {
            name: any(marker in flow for flow in sent) for name, marker in markers.items()
        }

    def test_a_run_in_clear_shows_every_marker(self):
        _, shown = self.capture(NCCL_TUTTI_TLS="off", **self.key)
        self.assertTrue(all(shown.values()), shown)

    def test_a_run_with_a_key_shows_nothing_but_tls(self):
        sent, shown = self.capture(**self.key)
        self.assertFalse(any(shown.values()), shown)
        self.assertGreater(sum(map(len, sent)), 512 << 10)
        for flow in sent:
            first, *others = record_types(flow)
            self.assertEqual((first, set(others) - {APPLICATION_DATA}), (HANDSHAKE, set()))
        self.assertEqual(self.done.err, "")

    def test_a_wrong_key_fails_its_rank_and_a_second_try_gets_in(self):
        wrong = self.rank(1, 2, **self.make_key("other"))
        errors = self.job(self.rank(0, 2, **self.key), f"{wrong}; {self.rank(1, 2, **self.key)}")
        self.assert_all_fail(errors[1:2], 1, "different key")
        self.assertEqual(errors[::2], ["", ""])
        self.assertIn("Turned away a caller", self.done.err)

    def test_with_no_key_all_ranks_are_told(self):
        self.assert_all_fail(self.alike(2), 2, NEEDS_KEY)

    def test_verbs_and_ucx_are_refused(self):
        for net in ("IB", "UCX"):
            errors = self.alike(2, memory="host", NCCL_NET=net, **self.key)
            self.assert_all_fail(errors, 2, f"NCCL_NET is {net}, which cannot be encrypted")


class OnACable(OnTwoHosts):
    """Each host has a network namespace of its own."""

    def plug(self, altered_bytes=None):
        cluster = Cluster(2)
        self.addCleanup(cluster.close)
        self.enter = [node.enter for node in cluster.nodes]
        self.usual["NCCL_SOCKET_IFNAME"] = INTERFACE
        self.addresses = [node.address for node in cluster.nodes]
        names = [f"v{node.holder.pid}" for node in cluster.nodes]
        shell("; ".join(f"ip link set dev {name} nomaster" for name in names))
        self.cable = Cable(names, altered_bytes)
        self.addCleanup(self.cable.unplug)

    def test_an_altered_byte_of_payload_fails_both_ranks(self):
        self.plug(altered_bytes=7000)
        errors = self.alike(2, **self.key)
        self.assert_all_fail(errors, 2, "data was altered|closed its connection")
        self.assertIn("data was altered", "".join(errors))

    def test_in_clear_that_byte_gives_wrong_data(self):
        self.plug(altered_bytes=7000)
        with self.assertRaisesRegex(AssertionError, "wrong data came with no error"):
            self.alike(2, memory="host", NCCL_TUTTI_TLS="off")

    def test_one_host_needs_no_key_even_for_its_network(self):
        self.plug()
        watch = shlex.join([*self.enter[0], "ss", "--tcp", "--all", "--numeric", "--no-header"])
        ranks = [
            self.rank(
                rank,
                2,
                host=0,
                memory="host",
                NCCL_SHM_DISABLE=1,
                NCCL_COMM_ID=f"{self.addresses[0]}:4000",
            )
            for rank in range(2)
        ]
        self.assertEqual(self.job(*ranks), ["", ""], self.done.err)
        lingering = run(shlex.split(watch)).out
        self.assertIn("127.0.0.1", lingering)
        self.assertNotIn(self.addresses[0], lingering)

    def test_with_no_key_a_job_larger_than_a_host_fails_at_once_on_both(self):
        self.plug()
        self.assert_all_fail(self.job(self.rank(0, 16), self.rank(1, 16)), 2, NEEDS_KEY)
        fixed = {"NCCL_COMM_ID": f"{self.addresses[0]}:4000"}
        errors = self.job(self.rank(0, 16, **fixed), self.rank(1, 16, **fixed))
        self.assert_all_fail(errors, 2, NEEDS_KEY)
        self.assertFalse([frame for frame in self.cable.frames if frame[12:14] == b"\x08\x00"])


if __name__ == "__main__":
    ISOLATED = isolate()
    unittest.main(verbosity=2)
