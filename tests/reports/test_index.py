"""Every report in tests/reports.tsv names tests that exist."""

import csv
import re
import unittest

from tests.buildtree import SOURCE


def defines(source, name):
    """Whether a Criterion or unittest file has the test, or a macro that makes it."""
    start = r"def |#define |Test\(\w+, |TestOnBoth\(|[A-Z_]+\("
    return re.search(rf"^\s*({start}){name}\b", source, re.M)


class Index(unittest.TestCase):
    def test_every_report_has_tests_that_exist(self):
        with (SOURCE / "tests/reports.tsv").open() as index:
            reports = list(csv.DictReader(index, delimiter="\t"))
        self.assertTrue(reports)
        self.assertEqual(len({report["url"] for report in reports}), len(reports))
        for report in reports:
            self.assertRegex(report["url"], "^https://")
            self.assertTrue(report["tests"], report["url"])
            for test in report["tests"].split():
                path, _, name = test.partition(":")
                source = (SOURCE / "tests" / path).read_text()
                self.assertTrue(not name or defines(source, name), f"there is no {test}")


if __name__ == "__main__":
    unittest.main(verbosity=2)
