"""Usage: rank.py ID_FILE RANK RANKS gpu|host

One rank of a job that gathers a marker, splits, and gathers again. It prints how that went as JSON.
"""

import ctypes
import json
import os
import sys
import time
from pathlib import Path

from tests.buildtree import LIBRARY

MARKER = b"<Our payload, which is secret.>!"
BLOCK_BYTES = 64 << 10
UINT8, BY_POINTERS = 1, 4

library = ctypes.CDLL(str(LIBRARY))
library.ncclGetLastError.restype = ctypes.c_char_p


class UniqueId(ctypes.Structure):
    _fields_ = (("data", ctypes.c_ubyte * 128),)


class LibraryError(Exception):
    pass


def check(result: int) -> None:
    if result:
        raise LibraryError(library.ncclGetLastError(None).decode())


def block_of(rank: int) -> bytes:
    return bytes([rank]) * len(MARKER) + MARKER * (BLOCK_BYTES // len(MARKER) - 1)


def share_id(path: Path, rank: int) -> UniqueId:
    if rank == 0 or "NCCL_COMM_ID" in os.environ:
        made = UniqueId()
        check(library.ncclGetUniqueId(ctypes.byref(made)))
        draft = path.with_suffix(f".{rank}")
        draft.write_bytes(made)
        draft.replace(path)
        return made
    while not path.exists():
        time.sleep(0.02)
    return UniqueId.from_buffer_copy(path.read_bytes())


class Gpu:
    def __init__(self, index: int) -> None:
        self.runtime = ctypes.CDLL("libcudart.so.13")
        assert self.runtime.cudaSetDevice(index) == self.runtime.cudaFree(None) == 0
        self.uuid = ctypes.create_string_buffer(16)
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetUuid_v2(self.uuid, index) == 0

    def gather(self, comm: ctypes.c_void_p, block: bytes, gathered: bytearray) -> None:
        size, total = ctypes.c_size_t(len(block)), ctypes.c_size_t(len(gathered))
        source, target = ctypes.c_void_p(), ctypes.c_void_p()
        self.runtime.cudaMalloc(ctypes.byref(source), size)
        self.runtime.cudaMalloc(ctypes.byref(target), total)
        self.runtime.cudaMemcpy(source, block, size, BY_POINTERS)
        check(library.ncclAllGather(source, target, size, UINT8, comm, None))
        assert self.runtime.cudaDeviceSynchronize() == 0
        self.runtime.cudaMemcpy(pointer_to(gathered), target, total, BY_POINTERS)


def pointer_to(data: bytearray) -> object:
    return ctypes.byref(ctypes.c_char.from_buffer(data))


def gather(gpu: Gpu | None, comm: ctypes.c_void_p, rank: int, order: list[int]) -> None:
    block, gathered = block_of(rank), bytearray(BLOCK_BYTES * len(order))
    if gpu:
        gpu.gather(comm, block, gathered)
    else:
        size = ctypes.c_size_t(len(block))
        check(library.ncclAllGather(block, pointer_to(gathered), size, UINT8, comm, None))
    late = ctypes.c_int()
    check(library.ncclCommGetAsyncError(comm, ctypes.byref(late)) or late.value)
    assert gathered == b"".join(map(block_of, order)), "wrong data came with no error"


def work(gpu: Gpu | None, unique_id: UniqueId, rank: int, ranks: int) -> None:
    comm, child = ctypes.c_void_p(), ctypes.c_void_p()
    if gpu:
        check(library.ncclCommInitRank(ctypes.byref(comm), ranks, unique_id, rank))
    else:
        check(library.tuttiCommInitHost(ctypes.byref(comm), ranks, unique_id, rank, None))
    for _ in range(2):  # a sender can finish one before it hears what became of its data
        gather(gpu, comm, rank, list(range(ranks)))
    check(library.ncclCommSplit(comm, 0, -rank, ctypes.byref(child), None))
    gather(gpu, child, rank, list(reversed(range(ranks))))
    check(library.ncclCommDestroy(child))
    check(library.ncclCommDestroy(comm))


def main(id_file: str, rank: int, ranks: int, memory: str) -> None:
    gpu = Gpu(rank // 2) if memory == "gpu" else None
    error = ""
    try:
        work(gpu, share_id(Path(id_file), rank), rank, ranks)
    except LibraryError as failure:
        error = str(failure)
    report = {"rank": rank, "error": error, "uuid": gpu.uuid.raw.hex() if gpu else ""}
    sys.stdout.write(json.dumps(report) + "\n")  # in one piece, among the other ranks'


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
