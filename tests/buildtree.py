"""What the tests in Python know about the tree. They run from the top of the build tree."""

import os
import re
import shlex
import unittest
from pathlib import Path
from typing import NoReturn

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path.cwd()
LIBRARY = BUILD / ".libs/libnccl.so.2"


def configured(name: str) -> list[str]:
    """The words of a variable that configure has set."""
    found = re.search(rf"^{name} =(.*)$", (BUILD / "Makefile").read_text(), re.M)
    return shlex.split(found[1]) if found else []


def clean_environment() -> dict[str, str]:
    """Ours, without the settings of whoever runs the tests."""
    return {name: value for name, value in os.environ.items() if "NCCL_" not in name}


def missing(prerequisite: str) -> NoReturn:
    """Skips the running test, or fails it in CI, which must cover everything."""
    if os.environ.get("CI") == "true":
        raise AssertionError(f"with CI=true this test needs {prerequisite}")
    raise unittest.SkipTest(f"needs {prerequisite}")


def require_cuda() -> None:
    if not configured("CUDA_MAJOR"):
        missing("a build with the CUDA Toolkit")
