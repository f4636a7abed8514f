"""The pages that list what the library has must agree with it."""

import re
import unittest

from scripts.tabulate import pages
from tests.buildtree import SOURCE


def entry_points(text):
    return set(re.findall(r"\bnccl[A-Z]\w+", text))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Docs(unittest.TestCase):
    def test_the_tables_of_settings_are_current(self):
        for path, content in pages().items():
            self.assertEqual(path.read_text(), content, "run scripts/tabulate.py")

    def test_every_entry_point_is_listed_as_what_it_is(self):
        page = (SOURCE / "docs/compatibility.md").read_text()
        listed = {
            kind: entry_points(" ".join(re.findall(rf"^\| {kind}.*", page, re.M)))
            for kind in ("Working", "Ignored", "Refused")
        }
        exports = re.findall(r"^nccl\w+", (SOURCE / "tests/abi/exports.txt").read_text(), re.M)
        self.assertCountEqual([name for names in listed.values() for name in names], exports)
        refused = (SOURCE / "src/api/refused.c").read_text()
        pattern = r"^REFUSE(?:_WITH\([^,]*,[^,]*, |\()(nccl\w+)"
        self.assertEqual(listed["Refused"], set(re.findall(pattern, refused, re.M)))

    def test_links_lead_somewhere(self):
        for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
            for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    self.assertIn(anchor, anchors(target), f"{page.name}: {name}")


if __name__ == "__main__":
    unittest.main(verbosity=2)
