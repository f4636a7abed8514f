"""`tutti status` on a crowded node, which is a network namespace of this test's own."""

import json
import socket
import unittest

from tests.buildtree import missing
from tests.cli.tool import tutti
from tests.perf.namespaces import isolate

PROCESSES = 600


class Status(unittest.TestCase):
    def test_no_process_is_left_out(self):
        if not ISOLATED:
            missing("iproute2, and user and network namespaces")
        for number in range(PROCESSES):
            listener = socket.socket(socket.AF_UNIX)
            self.addCleanup(listener.close)
            listener.bind(f"\0tutti-status-{number}")
            listener.listen()
        self.assertEqual(len(json.loads(tutti("status --json").stdout)["not_shown"]), PROCESSES)


if __name__ == "__main__":
    ISOLATED = isolate()
    unittest.main(verbosity=2)
