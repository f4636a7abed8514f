"""Settings as users give them: in the environment and in files, cleanly or not."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import LIBRARY, clean_environment

PRELUDE = f"""
from ctypes import *
import os
nccl = CDLL({str(LIBRARY)!r})
nccl.ncclGetLastError.restype = c_char_p
"""

INIT = """
class Id(Structure):
    _fields_ = [("bytes", c_char * 128)]
unique, comm = Id(), c_void_p()
result = nccl.ncclGetUniqueId(byref(unique))
result = result or nccl.tuttiCommInitHost(byref(comm), 1, unique, 0, None)
print(result, nccl.ncclGetLastError(None).decode())
"""

CLEAN = "NCCL_MAX_CTAS=8\nNCCL_NVLS_ENABLE=0\nNCCL_TUTTI_CHUNK_SIZE=65536\nNCCL_PROTO=LL,Simple\n"
UNTIDY = [
    CLEAN.replace("\n", "\r\n"),
    "\ufeff" + CLEAN,
    CLEAN.rstrip(),
    CLEAN.lower(),
    CLEAN.replace("=", " = ").replace("\n", " \t\n\n"),
    re.sub("=(.*)", r'="\1"', CLEAN),
    re.sub("(.+)", r"export \1  # why", "# A title\n" + CLEAN).removeprefix("export "),
    CLEAN.replace("=0", "=Off").replace("65536", "64 KiB").replace("8", "0x8"),
    CLEAN.replace("=0", "=false").replace("65536", "64k").replace("LL,Simple", "^ ll128"),
]


class Settings(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)

    def execute(self, program, **variables):
        """Variables are named without NCCL_."""
        environment = clean_environment()
        environment |= {"HOME": str(self.home), "NCCL_SOCKET_IFNAME": "lo"}
        environment |= {f"NCCL_{name}": str(value) for name, value in variables.items()}
        words = [sys.executable, "-c", PRELUDE + program]
        done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def values(self, **variables):
        done = self.execute("nccl.ncclParamDumpAll()", **variables)
        self.assertEqual(done.stderr, "")
        return dict(re.findall(r"^NCCL_(\w+)=(.*?) \(", done.stdout, re.M))

    def write(self, text, name=".nccl.conf", encoding="utf-8"):
        (self.home / name).write_bytes(text.encode(encoding))
        return self.home / name

    def test_untidy_files_read_as_clean_ones(self):
        self.write(CLEAN)
        clean = self.values()
        given = {name: clean[name] for name in re.findall(r"NCCL_(\w+)", CLEAN)}
        self.assertEqual(list(given.values()), ["8", "0", "65536", "LL,Simple"])
        for text in UNTIDY:
            self.write(text)
            self.assertEqual(self.values(), clean, repr(text))

    def test_the_environment_beats_a_named_file_which_replaces_the_usual_one(self):
        self.write("NCCL_MAX_CTAS=1\nNCCL_MIN_CTAS=1\n")
        named = self.write("NCCL_MAX_CTAS=2\nNCCL_NVLS_ENABLE=1\n", "other conf")
        values = self.values(CONF_FILE=named, NVLS_ENABLE=0)
        found = [values[name] for name in ("MAX_CTAS", "MIN_CTAS", "NVLS_ENABLE")]
        self.assertEqual(found, ["2", "", "0"])

    def test_lists_for_each_function(self):
        algo = self.values(ALGO=" ring,NVLS ; AllReduce:^ring,pat,collnetdirect,collnetchain")
        self.assertEqual(algo["ALGO"], "Ring,NVLS;allreduce:Tree,NVLS,NVLSTree")
        self.assertEqual(algo["TUTTI_REPRODUCIBLE"], "0")
        self.assertEqual(self.values(ALGO="allreduce:tree")["TUTTI_REPRODUCIBLE"], "1")

    def test_a_bad_value_fails_init_with_its_place(self):
        path = self.write("\nNCCL_PROTO=LL;allreduce:fast\n")
        found = self.execute(INIT).stdout
        self.assertIn(f'4 NCCL_PROTO ({path}, line 2) is "LL;allreduce:fast". Use one or', found)

    def test_what_will_not_work_is_warned_of_once(self):
        self.write("NCCL_MAX_CTAS 4\nNCCL_MIN_CTAS=1\nNCCL_MIN_CTAS=2\n")
        strays = {"MAX_CTA": 4, "REPRODUCIBLE": 1, "TUTTI_NOTHING_LIKE_IT": 1, "DEBUG": "loud"}
        done = self.execute(INIT * 2, IB_PKEY="1", **strays)
        self.assertEqual(done.stdout.split(), ["0", "0"])
        warnings = [
            '"NCCL_MAX_CTA" is not a setting. Did you mean NCCL_MAX_CTAS?',
            "Did you mean NCCL_TUTTI_REPRODUCIBLE?",
            '"NCCL_TUTTI_NOTHING_LIKE_IT" is not a setting',
            'NCCL_DEBUG is "loud"',
            "line 1) is skipped",
            "line 3) is set again",
        ]
        self.assertEqual([done.stderr.count(text) for text in warnings], [1] * len(warnings))
        self.assertEqual(len(done.stderr.splitlines()), len(warnings))

    def test_a_file_that_cannot_be_read_is_named(self):
        for path in (self.home / "absent", self.home, self.write(CLEAN, "wide", "utf-16")):
            self.assertIn(f"in {path} are not read", self.execute(INIT, CONF_FILE=path).stderr)

    def test_levels_and_subsystems_of_the_log(self):
        marks = ["This is Tutti", "NCCL_IB_PKEY is ignored", "is ready"]
        for variables, shown in (
            ({}, []),
            ({"DEBUG": "version"}, marks[:1]),
            ({"DEBUG": "INFO"}, marks),
            ({"DEBUG": "INFO", "DEBUG_SUBSYS": "^env"}, marks[::2]),
        ):
            log = self.execute(INIT, IB_PKEY="1", **variables).stderr
            self.assertEqual([mark for mark in marks if mark in log], shown, variables)

    def test_the_log_can_go_to_a_file(self):
        pattern = self.home / "log.%h.%p"
        done = self.execute(INIT + "print(os.getpid())", DEBUG="INFO", DEBUG_FILE=pattern)
        [log] = self.home.glob(f"log.?*.{done.stdout.split()[-1]}")
        self.assertEqual(done.stderr, "")
        self.assertIn("Rank 0 of 1 is ready", log.read_text())

    def test_variables_count_from_init_not_from_loading(self):
        done = self.execute(INIT + "os.environ['NCCL_MAX_CTAS'] = 'none'" + INIT)
        self.assertRegex(done.stdout, '^0 \n4 NCCL_MAX_CTAS is "none"')

    def test_the_address_family_is_obeyed(self):
        self.assertEqual(self.execute(INIT, SOCKET_FAMILY="AF_INET").stdout, "0 \n")
        done = self.execute(INIT, SOCKET_FAMILY="AF_INET6", SOCKET_IFNAME="=absent")
        self.assertIn("5 NCCL_SOCKET_FAMILY is AF_INET6, but no interface", done.stdout)

    def test_programs_can_read_settings(self):
        program = """
handle, wide, narrow, text, size = c_void_p(), c_int64(), c_int8(), c_char_p(), c_int()
print(nccl.ncclParamBind(byref(handle), b"NCCL_NOTHING"))
print(nccl.ncclParamBind(byref(handle), b"NCCL_TUTTI_CHUNK_SIZE"))
print(nccl.ncclParamGetI64(handle, byref(wide)), wide.value)
print(nccl.ncclParamGetI8(handle, byref(narrow)))
print(nccl.ncclParamGet(handle, byref(wide), 4, byref(size)))
print(nccl.ncclParamGetStr(handle, byref(text)), text.value.decode())
print(nccl.ncclParamGetParameter(b"NCCL_SOCKET_IFNAME", byref(text), byref(size)), size.value)
keys = POINTER(c_char_p)()
nccl.ncclParamGetAllParameterKeys(byref(keys), byref(size))
print(b"NCCL_ALGO" in keys[:size.value])
"""
        lines = self.execute(program, TUTTI_CHUNK_SIZE="2K").stdout.splitlines()
        self.assertEqual(lines, ["4", "0", "0 2048", "4", "4", "0 2048", "0 2", "True"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
