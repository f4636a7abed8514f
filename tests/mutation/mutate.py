#!/usr/bin/env python3
"""Usage: mutate.py [TEXT], from the top of the build tree.

Weakens each fence, acquire, strong access, barrier and wait of the shipped PTX, one at a time, and
runs the GPU tests on the result. It fails if a mutant survives without an argument in survivors.py,
or if an argument has no mutant. TEXT selects the mutants whose names contain it.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tests.buildtree import BUILD, SOURCE
from tests.mutation.survivors import ARGUMENTS

HOSTILE_SEEDS = range(1, 5)
STOPPED_OR_FAILED = (1, 70)

# The tests that run each kernel, quickest first.
TESTS = {
    "reduce_oneshot_flag": "allreduce_oneshot_flag_@(on_3|large)|old_flags_*",
    "reduce_oneshot": "allreduce_oneshot_@(on_3|large)",
    "reduce_twoshot_flag": "allreduce_twoshot_flag_@(on_3|large)|counters_*",
    "reduce_twoshot": "allreduce_twoshot_@(on_3|large)",
    "reduce_multicast": "allreduce_multicast_@(on_3|large)",
    "copy_direct_flag": "alltoall_direct_flag_@(on_3|large)",
    "copy_direct": "alltoall_direct_@(on_3|large)",
    "copy_relay": "broadcast_relay_@(on_3|large)",
    "norm_local": "norm_@(twoshot_on_3|oneshot_flag_on_3|alone_on_1|in_a_group)",
    "exchange_messages": "messages_@(on_3|large)|no_message_*",
    "exchange_brief": "messages_@(short_and_many|stop_*)",
    "collective_across": "across_@(2_by_2|a_short_lane)",
    "exchange_across": "across_@(messages_*|a_late_*)",
    "exchange_counted": "uneven_in_one_domain",
    "batch": "a_group_mixes_everything",
}

ABORT_TESTS = "abort_*"

# A kernel that calls each function that is not inlined and orders memory.
CALLERS = {
    "reduce_column": "reduce_oneshot_flag",
    "await_lines": "reduce_oneshot_flag",
    "report_queues": "exchange_messages",
    "report_share": "exchange_brief",
    "report_ticket": "collective_across",
}

ACQUIRE = r"ld\.acquire\.sys\.global\.u64 (%\w+), (\S+);"
LINE_LOAD = r"ld\.relaxed\.sys\.global\.v2\.u64 \{(%\w+), (%\w+)\}, \S+;"
COPY_FLAG = (
    r"\g<0> {{ .reg .b32 d, e, f; mov.b64 {{d, f}}, {0}; mov.b64 {{e, d}}, {1};"
    r" mov.b64 {1}, {{e, f}}; }}"
)

# What a change is called, the instruction that it applies to, and what becomes of that.
CHANGES = [
    ("no fence", r"fence\.\S+;", ""),
    ("no barrier", r"barrier\.red\S+ p, 0, p;", ""),
    ("no warp barrier", r"bar\.warp\.sync -1;", ""),
    ("GPU scope", r"((?:fence|ld|st)\.\w+)\.sys", r"\1.gpu"),
    ("weak access", r"(ld|st)\.relaxed\.sys", r"\1.weak"),
    ("no acquire", r"ld\.acquire", "ld.relaxed"),
    ("only a release", r"atom\.acq_rel", "atom.release"),
    ("only an acquire", r"atom\.acq_rel", "atom.acquire"),
    ("block scope", r"(atom\.\w+)\.gpu", r"\1.cta"),
    ("no wait", ACQUIRE, r"\g<0> mov.b64 \1, -1;"),
    ("wait ends a step early", ACQUIRE, r"\g<0> add.u64 \1, \1, 1;"),
    ("first flag unchecked", LINE_LOAD, COPY_FLAG.format(r"\2", r"\1")),
    ("second flag unchecked", LINE_LOAD, COPY_FLAG.format(r"\1", r"\2")),
]

# One load serves both ends of a queue. This tells them apart by the word that it reads.
AT_TALLY = (
    r"{{ .reg .pred q; .reg .b64 t; and.b64 t, \2, 127; setp.eq.u64 q, t, {offset};"
    r" @!q \g<0> @q ld.{order}.sys.global.u64 \1, [\2]; @q add.u64 \1, \1, {ahead}; }}"
)
PEEK = r"ld\.acquire\.sys\.global\.u64 (%\w+), \[(%\w+)\];"
QUEUE_CHANGES = [
    (f"{change} {what}", PEEK, AT_TALLY.format(offset=offset, order=order, ahead=ahead))
    for what, offset in (("data", 8), ("credit", 16))
    for change, order, ahead in (
        ("no acquire of", "relaxed", 0),
        ("a line too much", "acquire", 128),
    )
]

# Every instruction that matches this must be reached by some change.
ORDERING = re.compile(
    r"\b(fence|membar|barrier|bar|atom|red)\.|\.(acquire|release|relaxed|volatile)"
)

Place = tuple[int, int, int]  # file, line and column


@dataclass
class Mutant:
    kernel: str
    name: str
    lines: dict[int, str] = field(default_factory=dict)


@cache
def function_at(path: str, line: int) -> str:
    """The function whose body holds a line: the last name that opens a definition above it."""
    above = "\n".join((SOURCE / path).read_text().splitlines()[:line])
    names: list[str] = re.findall(
        r"^(?:template.*> )?(?:PORTABLE|SELDOM|static) [^(\n]*?(\w+)\(", above, re.M
    )
    return names[-1] if names else "a kernel"


def site_of(chain: list[Place], files: dict[int, str]) -> str:
    """Names the primitive that an instruction belongs to, and the call that reached it."""
    frames = [(files[file], line) for file, line, _ in chain]
    functions = [function_at(*frame) for frame in frames]
    if any(function.startswith("report_") for function in functions):
        return "a report"
    paths = [path for path, _ in frames]
    callers = [i for i, path in enumerate(paths) if path.startswith("algorithms/")]
    if not callers:
        return functions[-1]
    path, line = frames[callers[0]]
    return f"{functions[callers[0] - 1]} in {functions[callers[0]]} ({path}:{line})"


def ordering_instructions(ptx: list[str]) -> Iterator[tuple[int, str, str]]:
    """Yields the line number, kernel and source site of each."""
    files = {int(n): path for n, path in re.findall(r'\.file (\d+) "(.*?)"', "\n".join(ptx))}
    chains: dict[Place, list[Place]] = {}
    chain: list[Place] = []
    kernel = ""
    for number, text in enumerate(ptx):
        if entry := re.search(r"\.entry tutti_(\w+)", text):
            kernel = entry[1]
        elif text.startswith(".func"):
            kernel = next((CALLERS[name] for name in CALLERS if name in text), "")
        elif text.startswith(".loc "):
            places = re.findall(r" (\d+) (\d+) (\d+)", text)
            here, *caller = ((int(a), int(b), int(c)) for a, b, c in places)
            chain = chains[here] = [here, *(chains[caller[0]] if caller else [])]
        elif found := ORDERING.search(text):
            if not kernel:
                sys.exit(f"Add the function that holds '{text}' to CALLERS.")
            what = "abort check" if "sys.global.u32" in text else found[1] or text.split(".")[0]
            site = site_of(chain, files)
            # Several kernels end in the norm, and their own tests do not reach it.
            tested_as = "norm_local" if "algorithms/norm.h" in site else kernel
            yield number, tested_as, f"{what} of {site}"


def find_mutants(ptx: list[str]) -> list[Mutant]:
    """One for each change and site, in the first kernel that has it, at all of its copies there."""
    mutants: dict[str, Mutant] = {}
    for number, kernel, site in ordering_instructions(ptx):
        candidates = CHANGES + QUEUE_CHANGES * ("in peek_at_peer" in site)
        if "algorithms/brief.h" in site:  # whose counts go in steps of a line
            candidates = [(a, b, c.replace(r"\1, 1;", r"\1, 128;")) for a, b, c in candidates]
        changes = [change for change in candidates if re.search(change[1], ptx[number])]
        if not changes:
            sys.exit(f"No change applies to '{ptx[number]}' of {site}. Add one.")
        for change, pattern, replacement in changes:
            name = f"{change}: {site}"
            mutant = mutants.setdefault(name, Mutant(kernel, name))
            if mutant.kernel == kernel:
                mutant.lines[number] = re.sub(pattern, replacement, ptx[number])
    return list(mutants.values())


def complaint(ptx: Path, tests: str, options: list[str]) -> str | None:
    """How the tests failed, or None if they passed."""
    simulator = [str(BUILD / "tests/gpusim/run"), "--machine", "hgx-h100", "--races"]
    simulator += ["--hosts", "3", "--deadlock-after", "10", "--replace-ptx", str(ptx), *options]
    suite = [str(BUILD / "tests/library/suite"), "--jobs", "1", "--fail-fast"]
    suite += ["--timeout", "120", "--filter", f"gpu/@({tests})"]
    done = subprocess.run([*simulator, "--", *suite], capture_output=True, text=True)
    if done.returncode == 0:
        return None
    # Anything else, such as PTX that does not parse, would prove nothing about the mutant.
    verdicts = r"data race|deadlock|element \d+ is|already has the flag|misaligned|not aligned"
    reason = re.search(verdicts, done.stderr)
    if not reason or done.returncode not in STOPPED_OR_FAILED:
        sys.exit(f"The run failed for a reason that is no verdict:\n{done.stderr}")
    return reason[0] if reason[0] in ("data race", "deadlock") else "wrong value"


def verdict(ptx: list[str], mutant: Mutant) -> str | None:
    """No schedule changes what the simulator cannot see, so argued mutants need no hostile runs."""
    on_abort = "abort check" in mutant.name
    tests = ABORT_TESTS if on_abort else TESTS[mutant.kernel]
    seeds = [] if argument_for(mutant) else HOSTILE_SEEDS
    hostile = [["--hostile", "--seed", str(seed)] for seed in seeds]
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write("\n".join(mutant.lines.get(number, text) for number, text in enumerate(ptx)))
        file.flush()
        for options in [[], *hostile]:
            if found := complaint(Path(file.name), tests, options):
                return " ".join([found, *options])
    return None


def argument_for(mutant: Mutant) -> str | None:
    return next((key for key in ARGUMENTS if re.match(key, mutant.name)), None)


def main() -> int:
    ptx = (BUILD / "kernels/cuda/compute_90.ptx").read_text().splitlines()
    everything = find_mutants(ptx)
    for unused in ARGUMENTS.keys() - map(argument_for, everything):
        sys.exit(f"No mutant is left for the argument '{unused}'. Remove it.")
    mutants = [mutant for mutant in everything if " ".join(sys.argv[1:]) in mutant.name]

    for kernel in sorted({mutant.kernel for mutant in mutants}):
        if found := verdict(ptx, Mutant(kernel, "unchanged")):
            sys.exit(f"The unchanged {kernel} fails: {found}")

    caught = argued = 0
    for mutant in mutants:
        found, key = verdict(ptx, mutant), argument_for(mutant)
        caught += found is not None
        argued += found is None and key is not None
        outcome = f"caught ({found})" if found else "argued" if key else "SURVIVED"
        print(f"{mutant.name}: {outcome}", flush=True)
    survived = len(mutants) - caught - argued
    print(f"{len(mutants)} mutants: {caught} caught, {argued} argued, {survived} unexplained")
    return 1 if survived or not mutants else 0


if __name__ == "__main__":
    sys.exit(main())
