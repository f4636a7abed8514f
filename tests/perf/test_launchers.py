"""The benchmarks as the tasks of a launcher, all on loopback."""

import json
import os
import re
import signal
import socket
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

from tests.buildtree import clean_environment
from tests.perf.bench import (
    PATIENCE,
    QUICK,
    command,
    mpirun,
    run,
    run_together,
    srun_variables,
    torchrun_variables,
)

# Below the ports that the kernel hands out, and apart from those of tests that run beside us.
PORT = 10000 + os.getpid() % 9000
MEET = f"--rendezvous 127.0.0.1:{PORT}"
# More than rank 0 has links to, so that some ranks pass on what others say.
MANY = 20


def task(variables, options="", fault="", bench="allreduce"):
    return command(bench, f"--memory host -e 1K {QUICK} {options}", fault, **variables)


def plain(rank, size):
    return {"RANK": str(rank), "WORLD_SIZE": str(size)}


def open_mpi(rank, size, per_host=1):
    values = {"RANK": rank, "SIZE": size, "LOCAL_RANK": rank % per_host, "LOCAL_SIZE": per_host}
    return {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in values.items()}


def mpich(rank, size):
    values = {"PMI_RANK": rank, "PMI_SIZE": size, "MPI_LOCALRANKID": rank, "MPI_LOCALNRANKS": size}
    return {name: str(value) for name, value in values.items()}


def job(size, options="", fault=""):
    return [task(plain(rank, size), f"{MEET} {options}", fault) for rank in range(size)]


class Job(unittest.TestCase):
    def passes(self, commands, nranks, launcher="", folder=None):
        first, *others = run_together(commands, folder)
        self.assertEqual((first.status, first.wrong), (0, [("0", "0")]), first.err)
        self.assertEqual(
            [(done.status, done.out + done.err) for done in others], [(0, "")] * len(others)
        )
        self.assertIn(f"# nRanks {nranks} ", first.out)
        self.assertIn(f"# Launcher: {launcher}" if launcher else "", first.out)
        return first

    def all_refuse(self, commands, cause):
        for done in run_together(commands):
            self.assertEqual((done.status, done.out), (2, ""), done.err)
            self.assertRegex(done.err, cause)


class Launchers(Job):
    def test_one_host_needs_no_address(self):
        for launcher, variables in (
            ("torchrun", lambda rank: torchrun_variables(rank, 3, 3)),
            ("mpiexec", lambda rank: mpich(rank, 3)),
            ("srun", lambda rank: srun_variables(rank, 3, "unused", 3)),
        ):
            self.passes([task(variables(rank)) for rank in range(3)], 3, launcher)

    def test_open_mpi(self):
        self.passes([mpirun("-np 3 --mca oob_tcp_if_include lo") + task({})], 3, "mpirun")

    def test_slurm_names_the_first_node(self):
        for nodes in ("127.0.0.1,127.0.0.9", "127.0.0.[1-2]", "127.0.[0,4].[1,7-9],127.0.0.9"):
            done = self.passes([task(srun_variables(rank, 2, nodes)) for rank in range(2)], 2)
            self.assertIn("met at 127.0.0.1 port", done.out)

    def test_batch_scripts_and_shells_are_no_jobs(self):
        batch = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
        step = srun_variables(0, 8, "127.0.0.1")
        for variables in (
            batch,
            step | {"SLURM_STEP_ID": "4294967290"},
            step | {"SLURM_PTY_PORT": "1"},
        ):
            self.assertNotIn("Launcher", self.passes([task(variables, "-t 2")], 2).out)

    def test_innermost_launcher_counts(self):
        srun = srun_variables(4, 5, "127.0.0.1")
        for launcher, variables in (
            ("torchrun", lambda rank: srun | open_mpi(3, 4) | torchrun_variables(rank, 2)),
            ("mpirun", lambda rank: srun | plain(3, 4) | open_mpi(rank, 2)),
            ("mpiexec", lambda rank: srun | mpich(rank, 2)),
            ("srun", lambda rank: srun_variables(rank, 2, "") | {"PMI_RANK": "0", "PMI_SIZE": "2"}),
        ):
            self.passes([task(variables(rank), MEET) for rank in range(2)], 2, launcher)

    def test_port_of_torchruns_store_is_left_alone(self):
        with socket.create_server(("127.0.0.1", 0)) as store:
            master = {"MASTER_ADDR": "localhost", "MASTER_PORT": str(store.getsockname()[1])}
            self.passes([task(plain(rank, 2) | master) for rank in range(2)], 2)
            store.setblocking(False)
            self.assertRaises(BlockingIOError, store.accept)

    def test_nccl_comm_id(self):
        address = {"NCCL_COMM_ID": f"127.0.0.1:{PORT}"}
        runs = run_together(task(open_mpi(rank, 2) | address) for rank in range(2))
        self.assertEqual([done.status for done in runs], [0, 0], runs[0].err)
        self.assertRegex(runs[0].out, rf"met at 127.0.0.1 port (?!{PORT})")

    def test_ranks_flag_stays_on_this_machine(self):
        done = self.passes([task(torchrun_variables(1, 4), "--ranks 2")], 2)
        self.assertIn("--ranks keeps this run on this machine", done.out)


class Strangers(Job):
    def test_only_the_jobs_token_is_admitted_and_nobody_is_held_up(self):
        def holder(rank, token):
            return task(plain(rank, 2) | {"NCCL_TUTTI_JOB_TOKEN": token}, f"{MEET} -T 20")

        with ThreadPoolExecutor() as pool, ExitStack() as stack:
            first = pool.submit(run, holder(0, "sesame"))
            self.all_refuse([holder(1, "barley")], "a job with another token")
            for words in [b"", b"GET / HTTP/1.1\r\n\r\n", b"x" * 5000] * 20:
                stack.enter_context(socket.create_connection(("127.0.0.1", PORT))).sendall(words)
            self.assertEqual(run(holder(1, "sesame")).status, 0)
            self.assertEqual((first.result().status, first.result().err), (0, ""))

    def test_a_job_without_a_token_is_warned(self):
        self.assertIn("NCCL_TUTTI_JOB_TOKEN", self.passes(job(2), 2).err)
        tasks = [task(torchrun_variables(rank, 2), MEET) for rank in range(2)]
        self.assertEqual(self.passes(tasks, 2).err, "")


class Reports(Job):
    def test_rank_0_reports_for_all_with_few_descriptors(self):
        limited = ["prlimit", "--nofile=128"]
        with tempfile.TemporaryDirectory() as folder:
            self.passes([limited + words for words in job(MANY, "-J out")], MANY, folder=folder)
            self.assertEqual(os.listdir(folder), ["out"])
            config = json.loads(Path(folder, "out").read_text())["config"]
        self.assertEqual([device["rank"] for device in config["devices"]], list(range(MANY)))
        self.assertEqual(len({device["pid"] for device in config["devices"]}), config["nprocs"])

    def test_threads_and_barriers(self):
        for options in ("-z 1 -a 0", "-z 3 -a 2"):
            self.passes(job(2, f"-t 2 {options}"), 4)

    def test_a_wrong_value_fails_every_rank(self):
        runs = run_together(job(MANY, fault="last-bit"))
        self.assertEqual([done.status for done in runs], [1] * MANY)
        self.assertEqual(runs[0].wrong, [("1", "1")])
        self.assertIn("rank 1: element 255 of 256", runs[0].err)


class Endings(Job):
    def test_a_failure_ends_every_rank(self):
        for options, fault, cause in (
            ("", "error", "rank 1: ncclAllReduce failed"),
            ("", "crash", "rank 1: its process was ended by a signal"),
            ("", "quit", "rank 1: its process exited before the end"),
            ("-T 3", "hang", "timeout"),
        ):
            runs = run_together(job(3, options, fault))
            self.assertEqual([done.status for done in runs], [1] * 3)
            self.assertIn(cause, runs[0].err)
            self.assertIn("FAILED (the run did not finish)", runs[0].out)

    def test_a_task_is_killed(self):
        for victim, witness in ((2, 0), (0, 1)):
            with ExitStack() as stack:
                tasks = []
                for words in job(3, "-N 0"):
                    started = Popen(words, env=clean_environment(), stdout=PIPE, stderr=PIPE)
                    tasks.append(stack.enter_context(started))
                    stack.callback(started.kill)
                next(line for line in tasks[0].stdout if not line.startswith(b"#"))
                tasks[victim].kill()
                errors = [each.communicate(timeout=PATIENCE)[1].decode() for each in tasks]
            self.assertEqual(sorted(each.returncode for each in tasks), [-signal.SIGKILL, 1, 1])
            self.assertIn(f"lost contact with rank {victim}", errors[witness])

    def test_one_rank_refuses_to_run(self):
        first, second = run_together(job(2, "-J /nonexistent/out"))
        self.assertEqual((first.status, second.status), (2, 1))
        self.assertIn("lost contact with rank 0", second.err)


class Refusals(Job):
    def test_missing_address_shows_a_command_that_works(self):
        self.all_refuse([task(plain(0, 2))], r"MASTER_ADDR=\S+ MASTER_PORT=\d+ RANK=0 .*_bench")
        advice = run(task(open_mpi(0, 2))).err.splitlines()[-1]
        self.assertRegex(advice, rf"mpirun -np 2 .* --rendezvous {socket.gethostname()}:\d+$")
        words = re.sub(r"--rendezvous .*", MEET, advice).split()[3:]
        self.passes([mpirun("-np 2 --mca oob_tcp_if_include lo") + words], 2)

    def test_nobody_at_the_address(self):
        self.all_refuse(
            job(2, "-T 1")[1:], f"cannot reach rank 0 at 127.0.0.1 port {PORT}.*refused"
        )

    def test_missing_ranks_are_named(self):
        tasks = job(5, "-T 3")
        self.all_refuse([tasks[0], tasks[1], tasks[3]], "2 of 5 ranks did not come.*Missing: 2 4")

    def test_ranks_that_disagree(self):
        for odd, cause in (
            (task(plain(2, 3), f"{MEET} -d half"), "ranks 0 and 2 .* values of -d, --datatype"),
            (task(plain(2, 3), MEET, bench="alltoall"), "rank 2 runs alltoall_bench"),
            (task(plain(2, 4), MEET), "rank 2 was started as one of 4"),
            (task(plain(1, 3), MEET), "two processes are rank 1"),
        ):
            self.all_refuse([*job(3)[:2], odd], cause)

    def test_port_in_use(self):
        with socket.create_server(("127.0.0.1", PORT)):
            self.all_refuse(job(2)[:1], f"cannot listen on port {PORT}.*--rendezvous")

    def test_nonsense(self):
        for variables, options, cause in (
            (plain(2, 2), MEET, "RANK must be a whole number from 0 to 1"),
            (plain(0, "x"), MEET, "WORLD_SIZE must be a whole number"),
            (plain(0, 2), "--rendezvous 127.0.0.1:70000", "takes HOST, HOST:PORT"),
            (plain(0, 2), "--rendezvous [::1", "takes HOST, HOST:PORT"),
            (plain(0, 2), f"{MEET} --ranks 2", "use -t or -g"),
            ({}, MEET, "needs a launcher"),
        ):
            self.all_refuse([task(variables, options)], cause)


if __name__ == "__main__":
    unittest.main(verbosity=2)
