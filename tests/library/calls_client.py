"""Usage: calls_client.py LIBRARY CALL..., under the simulator.

Makes each call on 8 GPUs through ctypes, one after another, for its launches to be counted. A call
is KIND:ROWS:HIDDEN, in bf16. The kinds are norm, fp8 for a norm with that output, plain for an
ncclAllReduce of that size, and messages for an all-to-all of that size made of sends and receives.
In halves, each block is two messages.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

RANKS = 8
BF16, E4M3, SUM = 9, 10, 0
BUFFERS = ("input", "residual", "weight", "residualOut", "output", "scale", "scratch")


class RmsNorm(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_void_p) for name in BUFFERS),
        ("rows", c_size_t),
        ("hidden", c_size_t),
        ("datatype", c_int),
        ("outputType", c_int),
        ("epsilon", c_float),
        ("weightOffset", c_float),
    )


def ok(result: int) -> None:
    assert result == 0, result


class Rank:
    def __init__(self, cuda: ctypes.CDLL, device: int, comm: int, most_bytes: int) -> None:
        self.comm, self.context = c_void_p(comm), c_void_p()
        ok(cuda.cuDevicePrimaryCtxRetain(byref(self.context), device))
        ok(cuda.cuCtxSetCurrent(self.context))
        self.buffers = [c_void_p() for _ in range(4)]
        for buffer in self.buffers:
            ok(cuda.cuMemAlloc_v2(byref(buffer), c_size_t(most_bytes)))

    def exchange(self, tutti: ctypes.CDLL, count: int, pieces: int) -> None:
        for call, buffer in zip((tutti.ncclSend, tutti.ncclRecv), self.buffers, strict=False):
            for i in range(RANKS * pieces):
                piece = c_void_p((buffer.value or 0) + 2 * count * i)
                ok(call(piece, c_size_t(count), BF16, i // pieces, self.comm, None))

    def issue(self, tutti: ctypes.CDLL, kind: str, rows: int, hidden: int) -> None:
        data, residual, weight, quantised = self.buffers
        if pieces := {"messages": 1, "halves": 2}.get(kind):
            self.exchange(tutti, rows * hidden // RANKS // pieces, pieces)
            return
        if kind == "plain":
            ok(tutti.ncclAllReduce(data, data, c_size_t(rows * hidden), BF16, SUM, self.comm, None))
            return
        args = RmsNorm(ctypes.sizeof(RmsNorm), data, residual, weight, residual, data)
        args.rows, args.hidden, args.datatype, args.outputType = rows, hidden, BF16, BF16
        if kind == "fp8":
            args.output, args.outputType, args.scale, args.scratch = quantised, E4M3, weight, data
        ok(tutti.tuttiAllReduceRmsNorm(byref(args), self.comm, None))


def main() -> None:
    tutti, cuda = ctypes.CDLL(sys.argv[1]), ctypes.CDLL("libcuda.so.1")
    words = [call.split(":") for call in sys.argv[2:]]
    calls = [(kind, int(rows), int(hidden)) for kind, rows, hidden in words]
    comms = (c_void_p * RANKS)()
    ok(tutti.ncclCommInitAll(comms, RANKS, None))
    most_bytes = max(2 * rows * hidden for _, rows, hidden in calls)
    ranks = [Rank(cuda, device, comm, most_bytes) for device, comm in enumerate(comms)]
    for call in calls:
        ok(tutti.ncclGroupStart())
        for rank in ranks:
            rank.issue(tutti, *call)
        ok(tutti.ncclGroupEnd())
        for rank in ranks:
            ok(cuda.cuCtxSetCurrent(rank.context))
            ok(cuda.cuCtxSynchronize())
    for rank in ranks:
        ok(tutti.ncclCommDestroy(rank.comm))


if __name__ == "__main__":
    main()
