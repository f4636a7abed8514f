"""Usage: engine.py RANKS

Uses NCCL the way that vLLM and SGLang do: bound by name through ctypes, in workers that are forked
after the library is loaded, and warmed up with one float before everything else is captured.
"""

import ctypes
import os
import signal
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p

FLOAT32, FLOAT_BYTES, SUM, SYMMETRIC_WINDOW = 7, 4, 0, 1
NON_BLOCKING_STREAM, GLOBAL_CAPTURE = 1, 0
CAPTURED_COUNT, REPLAYS = 40_001, 3


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", c_char * 128)]


BUFFER = COMM = STREAM = WINDOW = c_void_p
SIGNATURES: dict[str, list[type]] = {
    "GetVersion": [POINTER(c_int)],
    "GetUniqueId": [POINTER(UniqueId)],
    "CommInitRank": [POINTER(COMM), c_int, UniqueId, c_int],
    "CommInitRankConfig": [POINTER(COMM), c_int, UniqueId, c_int, c_void_p],
    "CommQueryProperties": [COMM, c_void_p],
    "CommDestroy": [COMM],
    "CommAbort": [COMM],
    "AllReduce": [BUFFER, BUFFER, c_size_t, c_int, c_int, COMM, STREAM],
    "Reduce": [BUFFER, BUFFER, c_size_t, c_int, c_int, c_int, COMM, STREAM],
    "AllGather": [BUFFER, BUFFER, c_size_t, c_int, COMM, STREAM],
    "ReduceScatter": [BUFFER, BUFFER, c_size_t, c_int, c_int, COMM, STREAM],
    "Broadcast": [BUFFER, BUFFER, c_size_t, c_int, c_int, COMM, STREAM],
    "Send": [BUFFER, c_size_t, c_int, c_int, COMM, STREAM],
    "Recv": [BUFFER, c_size_t, c_int, c_int, COMM, STREAM],
    "GroupStart": [],
    "GroupEnd": [],
    "MemAlloc": [POINTER(BUFFER), c_size_t],
    "MemFree": [BUFFER],
    "CommWindowRegister": [COMM, BUFFER, c_size_t, POINTER(WINDOW), c_int],
    "CommWindowDeregister": [COMM, WINDOW],
}


class Nccl:
    """Binds every function at once, so that a missing one fails here."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libnccl.so.2")
        self.library.ncclGetErrorString.restype = c_char_p
        for name, parameters in SIGNATURES.items():
            getattr(self.library, f"nccl{name}").argtypes = parameters

    def __call__(self, name: str, *arguments: object) -> None:
        if result := getattr(self.library, f"nccl{name}")(*arguments):
            raise RuntimeError(f"nccl{name}: {self.library.ncclGetErrorString(result).decode()}")


nccl = Nccl()
driver = ctypes.CDLL("libcuda.so.1")


def cuda(name: str, *arguments: object) -> None:
    if result := getattr(driver, f"cu{name}")(*arguments):
        raise RuntimeError(f"cu{name}: error {result}")


class Worker:
    def __init__(self, rank: int, ranks: int, unique_id: UniqueId) -> None:
        self.rank, self.ranks = rank, ranks
        self.comm, self.stream, context = COMM(), STREAM(), c_void_p()
        self.tensors: list[int] = []
        cuda("Init", 0)
        cuda("DevicePrimaryCtxRetain", byref(context), rank)
        cuda("CtxSetCurrent", context)
        cuda("StreamCreate", byref(self.stream), NON_BLOCKING_STREAM)
        nccl("CommInitRank", byref(self.comm), ranks, unique_id, rank)

    def close(self) -> None:
        nccl("CommDestroy", self.comm)
        for tensor in self.tensors:
            cuda("MemFree_v2", c_uint64(tensor))
        cuda("StreamDestroy_v2", self.stream)
        cuda("DevicePrimaryCtxRelease_v2", self.rank)

    def tensor(self, count: int) -> int:
        address = c_uint64()
        cuda("MemAlloc_v2", byref(address), c_size_t(count * FLOAT_BYTES))
        self.tensors.append(address.value)
        return address.value

    def write(self, tensor: int, values: Iterable[int]) -> None:
        data = array("f", values).tobytes()
        cuda("MemcpyHtoDAsync_v2", c_uint64(tensor), data, c_size_t(len(data)), self.stream)

    def expect(self, tensor: int, values: Iterable[int]) -> None:
        wanted = array("f", values).tobytes()
        found = ctypes.create_string_buffer(len(wanted))
        cuda("MemcpyDtoHAsync_v2", found, c_uint64(tensor), c_size_t(len(wanted)), self.stream)
        cuda("StreamSynchronize", self.stream)
        if found.raw != wanted:
            raise RuntimeError(f"rank {self.rank} has wrong values")

    def issue(self, name: str, *arguments: object) -> None:
        nccl(name, *arguments, self.comm, self.stream)

    @contextmanager
    def graph_of(self, body: Callable[[], None]) -> Iterator[Callable[[], None]]:
        """Captures in global mode, as PyTorch does, and yields the function that replays."""
        graph, executable = c_void_p(), c_void_p()
        cuda("StreamBeginCapture_v2", self.stream, GLOBAL_CAPTURE)
        body()
        cuda("StreamEndCapture", self.stream, byref(graph))
        cuda("GraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
        cuda("GraphDestroy", graph)
        yield lambda: cuda("GraphLaunch", executable, self.stream)
        cuda("GraphExecDestroy", executable)


def inputs(rank: int, step: int, count: int) -> list[int]:
    """Small integers, whose sums are exact in any order."""
    return [(index + 31 * step) % 1009 * (rank + 1) for index in range(count)]


def sums(ranks: int, step: int, count: int) -> list[int]:
    rows = [inputs(rank, step, count) for rank in range(ranks)]
    return [sum(column) for column in zip(*rows, strict=True)]


def warm_up(worker: Worker) -> None:
    one = worker.tensor(1)
    worker.write(one, [worker.rank + 1])
    worker.issue("AllReduce", one, one, 1, FLOAT32, SUM)
    worker.expect(one, [sum(range(worker.ranks + 1))])


def replay_all_reduce(worker: Worker) -> None:
    """The output comes from the engines' symmetric allocator, which runs during the capture."""
    count, size = CAPTURED_COUNT, CAPTURED_COUNT * FLOAT_BYTES
    source, result, window = worker.tensor(count), BUFFER(), WINDOW()

    def layer() -> None:
        nccl("MemAlloc", byref(result), size)
        nccl("CommWindowRegister", worker.comm, result, size, byref(window), SYMMETRIC_WINDOW)
        worker.issue("AllReduce", source, result, count, FLOAT32, SUM)

    with worker.graph_of(layer) as replay:
        assert result.value
        for step in range(REPLAYS):
            worker.write(source, inputs(worker.rank, step, count))
            replay()
            worker.expect(result.value, sums(worker.ranks, step, count))
    # Neither engine deregisters the window first.
    nccl("MemFree", result)


def replay_experts(worker: Worker) -> None:
    """vLLM's default path: gather every rank's tokens, and reduce them back to their owners."""
    counts = [100 + 37 * rank for rank in range(worker.ranks)]
    own, everyone = counts[worker.rank], range(worker.ranks)
    tokens, result = worker.tensor(own), worker.tensor(own)
    gathered = [worker.tensor(count) for count in counts]

    def layer() -> None:
        # Off the root, `tokens` and `result` are live buffers of the wrong size.
        nccl("GroupStart")
        for root in everyone:
            worker.issue("Broadcast", tokens, gathered[root], counts[root], FLOAT32, root)
        nccl("GroupEnd")
        nccl("GroupStart")
        for root in everyone:
            worker.issue("Reduce", gathered[root], result, counts[root], FLOAT32, SUM, root)
        nccl("GroupEnd")

    with worker.graph_of(layer) as replay:
        for step in range(REPLAYS):
            values = inputs(worker.rank, step, own)
            worker.write(tokens, values)
            replay()
            worker.expect(result, [value * worker.ranks for value in values])
            worker.expect(tokens, values)


def work(rank: int, ranks: int, id_reader: int, id_writer: int) -> None:
    if rank == 0:
        unique_id = UniqueId()
        nccl("GetUniqueId", byref(unique_id))
        os.write(id_writer, bytes(unique_id) * ranks)
    unique_id = UniqueId.from_buffer_copy(os.read(id_reader, ctypes.sizeof(UniqueId)))
    worker = Worker(rank, ranks, unique_id)
    warm_up(worker)
    replay_all_reduce(worker)
    replay_experts(worker)
    worker.close()


def main(ranks: int) -> None:
    version = c_int()
    nccl("GetVersion", byref(version))
    digits = str(version.value)
    print(f"NCCL {digits[0]}.{digits[1:3].lstrip('0')}.{digits[3:].lstrip('0')}", flush=True)

    pipe, workers = os.pipe(), set()
    for rank in range(ranks):
        if (pid := os.fork()) == 0:
            return work(rank, ranks, *pipe)
        workers.add(pid)
    while workers:
        pid, status = os.wait()
        workers.remove(pid)
        if status != 0:
            for waiting in workers:
                os.kill(waiting, signal.SIGKILL)
            sys.exit("a worker failed")


if __name__ == "__main__":
    main(int(sys.argv[1]))
