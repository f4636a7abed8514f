"""Asks the compiler what an nccl.h means, and compares the answers for two of them.

The header's text supplies only the names. Every value, offset and type comes from a C++ program
that is generated from those names and compiled against the header.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

Facts = dict[str, str]

NEWEST_RELEASE_COVERED = 23203
VERSION_MACROS = {"NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH", "NCCL_VERSION_CODE"}

PROBE = r"""
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <string>
#include <typeinfo>

template <class T> std::string text(T value) { return std::to_string(+value); }
template <class T> std::string text(T *pointer) { return pointer ? "set" : "null"; }
std::string text(const char *string) { return string ? string : "null"; }
template <class T> std::string type() { return abi::__cxa_demangle(typeid(T).name(), 0, 0, 0); }
void fact(const char *name, std::string value) { std::printf("%s\t%s\n", name, value.c_str()); }
"""


def own_text(header: Path, flags: list[str]) -> str:
    """The header after preprocessing, with its #defines and without what it includes."""
    command = ["g++", "-x", "c++", "-E", "-dD", *flags, str(header)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    _, *pieces = re.split(r'^# \d+ "(.*)".*$', output, flags=re.M)
    return "".join(t for f, t in zip(pieces[::2], pieces[1::2], strict=True) if f == str(header))


def field_names(body: str) -> list[str]:
    """Members of inner structs and unions come out as `outer.inner`."""
    body = re.sub(
        r"\{([^{}]*)\}\s*(\w+);",
        lambda inner: "".join(f" {inner[2]}.{name};" for name in field_names(inner[1])),
        body,
    )
    return re.findall(r"([\w.]+)\s*(?:\[[^]]*\])?\s*;", body)


def questions(text: str) -> Iterator[str]:
    """Statements that print the facts, one each."""
    macros = dict(re.findall(r"^#define (NCCL_\w+) +(\S.*)$", text, re.M))
    code = re.sub(r"^#.*$", "", text, flags=re.M)
    structs = re.findall(r"typedef struct[\s\w]*\{((?:[^{}]|\{[^{}]*\})*)\}\s*(\w+);", code)

    for name, value in macros.items():
        if not name.endswith("_INITIALIZER"):
            yield f'fact("constant {name}", text({name}) + " " + type<decltype({name})>());'
            continue
        body, struct = next(s for s in structs if f"sizeof({s[1]})" in value)
        for field in field_names(body):
            # These two depend on the release, so they are given relative to it.
            base = {"size": " - sizeof s", "version": " - NCCL_VERSION_CODE"}.get(field, "")
            fact = f'fact("initial {struct}.{field}", text(s.{field}{base}));'
            yield f"{{ {struct} s = {name}; {fact} }}"
    for release in ("2, 8, 4", "2, 9, 6", "2, 30, 7", "3, 0, 0"):
        yield f'fact("constant NCCL_VERSION({release})", text(NCCL_VERSION({release})));'
    for body, enum in re.findall(r"typedef enum\s*\{([^}]*)\}\s*(\w+);", code):
        yield f'fact("size {enum}", text(sizeof({enum})));'
        for name in re.findall(r"(?:^|,)\s*(\w+)", body):
            yield f'fact("constant {name}", text({name}));'
    for body, struct in structs:
        yield f'fact("size {struct}", text(sizeof({struct})));'
        for field in field_names(body):
            layout = (
                f'text(offsetof({struct}, {field})) + " " + type<decltype({struct}().{field})>()'
            )
            yield f'fact("field {struct}.{field}", {layout});'
    for handle in re.findall(r"typedef struct \w+\s*\*\s*(nccl\w+);", code):
        yield f'fact("handle {handle}", type<{handle}>());'
    for function in re.findall(r"[\w*]\s+\*?\s*(p?nccl\w+)\s*\(", code):
        yield f'fact("function {function}", type<decltype({function})>());'


def facts_of(header: Path, flags: list[str]) -> Facts:
    flags = ["-DNCCL_OS_LINUX", "-w", *flags]
    statements = "\n".join(questions(own_text(header, flags)))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["g++", "-x", "c++", *flags, "-include", str(header), "-o", f"{folder}/probe", "-"],
            input=f"{PROBE}\nint main() {{\n{statements}\n}}\n",
            check=True,
            text=True,
        )
        output = subprocess.check_output([f"{folder}/probe"], text=True)
    # NVIDIA puts the release into the tags of structs that grow.
    output = re.sub(r"_v\d{5}\b", "", output)
    return {name: value for name, value in (line.split("\t") for line in output.splitlines())}


def release(facts: Facts) -> int:
    return int(facts["constant NCCL_VERSION_CODE"].split()[0])


def added_later(name: str, older: Facts) -> bool:
    """Whether this is about a field that lies beyond the end of a growing struct in `older`."""
    kind, _, subject = name.partition(" ")
    struct = subject.partition(".")[0]
    return kind in ("field", "initial") and f"field {struct}.magic" in older and name not in older


def may_grow(name: str, facts: Facts) -> bool:
    kind, _, subject = name.partition(" ")
    return subject == "ncclNumResults" or (kind == "size" and f"field {subject}.magic" in facts)


def differences(ours: Facts, theirs: Facts) -> list[str]:
    """What their header says that ours does not, apart from the growth between two releases."""
    older, newer = sorted((ours, theirs), key=release)
    same_release = release(ours) == release(theirs)
    found = []
    for name, value in theirs.items():
        if name.partition(" ")[2] in VERSION_MACROS and not same_release:
            continue
        if name not in ours:
            grown = release(theirs) > release(ours) and added_later(name, ours)
            if not grown and release(theirs) <= NEWEST_RELEASE_COVERED:
                found.append(f"{name}: ours lacks it")
        elif ours[name] != value and (
            same_release or not may_grow(name, ours) or int(newer[name]) < int(older[name])
        ):
            found.append(f"{name}: ours is {ours[name]}, theirs is {value}")
    return found
