#!/usr/bin/env python3
"""Usage: scripts/tabulate.py, from the top of the build tree.

Rewrites the tables in docs/ that follow the library's own table of settings.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
DUMP = "import ctypes; ctypes.CDLL('.libs/libnccl.so.2').ncclParamDumpAll()"
SETTING = re.compile(r"^# (.*)\n# Use (.*)\.\n(\w+)=(.*) \(\w+\)$", re.M)
IGNORED = re.compile(r"^# Ignored, since (.*): (.*)$", re.M)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def tables() -> dict[str, str]:
    """By the name of the page that holds each."""
    clean = {name: value for name, value in os.environ.items() if "NCCL_" not in name}
    clean["NCCL_CONF_FILE"] = os.devnull
    dump = subprocess.check_output([sys.executable, "-c", DUMP], env=clean, text=True)
    settings = [
        [
            f"`{name}`",
            meaning,
            values,
            f"`{default}`" if default not in ("", os.devnull) else "unset",
        ]
        for meaning, values, name, default in SETTING.findall(dump)
    ]
    ignored = [
        [reason[0].upper() + reason[1:], " ".join(f"`{name}`" for name in names.split())]
        for reason, names in IGNORED.findall(dump)
    ]
    return {
        "settings.md": table(["Variable", "Meaning", "Values", "Default"], settings),
        "compatibility.md": table(["Why", "Ignored, each after `NCCL_`"], ignored),
    }


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    marker = "<!-- scripts/tabulate.py writes this table. -->\n"
    rewritten = {}
    for name, text in tables().items():
        before, after = (DOCS / name).read_text().split(marker)
        rewritten[DOCS / name] = before + marker + text + re.sub(r"\A(\|.*\n)*", "", after)
    return rewritten


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content)
