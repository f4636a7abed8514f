"""Finding the library, and tutti.h in ctypes."""

import ctypes
import functools
import os
import shutil
import sys
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_void_p
from pathlib import Path

FLOAT16, BFLOAT16, FLOAT8_E4M3 = 6, 9, 10
ROUTE_LATENCY, ROUTE_THROUGHPUT = 0, 1
TOKEN_BF16, TOKEN_FP8, TOKEN_FP8_POW2, TOKEN_FP8_UE8M0, TOKEN_BYTES = range(5)
LAYOUT_BATCHED, LAYOUT_FLAT = 0, 1
SCALES_BY_ROW, SCALES_BY_COLUMN = 0, 1
SEND, RECEIVE, SEND_AND_RECEIVE = 1, 2, 3


class Error(RuntimeError):
    """The library is missing, or reports a failure."""


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", c_ubyte * 128)]


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Sized(ctypes.Structure):
    """A struct that begins with its own size."""

    _fields_ = _fields(c_size_t, "size")

    def __init__(self, **fields: float | None) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class RouterConfig(Sized):
    _fields_ = _fields(c_int, "mode experts topk hidden maxTokens tokenBytes slots maxBlocks")


class Dispatch(Sized):
    _fields_ = [
        *_fields(c_int, "slot tokens format rowBytes scaleBytes"),
        *_fields(c_int, "layout scaleLayout capacity alignment idBytes"),
        *_fields(c_void_p, "rows scales ids weights"),
        *_fields(c_void_p, "recvRows recvScales recvCounts recvOffsets recvSources recvWeights"),
    ]


class Combine(Sized):
    _fields_ = _fields(c_int, "slot tokens unweighted") + _fields(c_void_p, "rows weights output")


class RmsNorm(Sized):
    _fields_ = [
        *_fields(c_void_p, "input residual weight residualOut output scale scratch"),
        *_fields(c_size_t, "rows hidden"),
        *_fields(c_int, "datatype outputType"),
        *_fields(c_float, "epsilon weightOffset"),
    ]


_COMM = _ROUTER = _STREAM = c_void_p
_PARAMETERS: dict[str, list[type]] = {
    "ncclGetUniqueId": [POINTER(UniqueId)],
    "ncclCommInitRank": [POINTER(_COMM), c_int, UniqueId, c_int],
    "tuttiCommInitHost": [POINTER(_COMM), c_int, UniqueId, c_int, c_void_p],
    "ncclCommGetAsyncError": [_COMM, POINTER(c_int)],
    "ncclCommDestroy": [_COMM],
    "tuttiAllReduceRmsNorm": [POINTER(RmsNorm), _COMM, _STREAM],
    "tuttiRouterCreate": [_COMM, POINTER(RouterConfig), POINTER(_ROUTER)],
    "tuttiRouterDestroy": [_ROUTER],
    "tuttiDispatch": [_ROUTER, POINTER(Dispatch), c_int, _STREAM],
    "tuttiCombine": [_ROUTER, POINTER(Combine), c_int, _STREAM],
}


def _installed_paths() -> list[Path]:
    """`make install` puts the benchmarks under the same prefix as the library."""
    benchmark = shutil.which("allreduce_bench")
    prefixes = [Path(benchmark).resolve().parent.parent] if benchmark else []
    prefixes += [Path(sys.prefix), Path("/usr/local"), Path("/usr")]
    return [prefix / "lib/tutti/libnccl.so.2" for prefix in dict.fromkeys(prefixes)]


def _open(path: str) -> ctypes.CDLL:
    try:
        opened = ctypes.CDLL(path)
    except OSError as error:
        raise Error(f"Cannot load Tutti: {error}. Set TUTTI_LIBRARY to its libnccl.so.2.") from None
    if not hasattr(opened, "tuttiGetVersion"):
        raise Error(f"{path} is not Tutti. Set TUTTI_LIBRARY to Tutti's libnccl.so.2.")
    return opened


def _find() -> ctypes.CDLL:
    if named := os.environ.get("TUTTI_LIBRARY"):
        return _open(named)
    if hasattr(preloaded := ctypes.CDLL(None), "tuttiGetVersion"):
        return preloaded
    paths = _installed_paths()
    for path in paths:
        if path.exists():
            return _open(str(path))
    raise Error(
        f"Tutti is not preloaded, and is at none of {', '.join(map(str, paths))}. "
        "Run `make install`, or set TUTTI_LIBRARY to its libnccl.so.2."
    )


@functools.cache
def library() -> ctypes.CDLL:
    found = _find()
    for name, parameters in _PARAMETERS.items():
        if not hasattr(found, name):
            raise Error(f"The Tutti that was found lacks {name}. Install a later release.")
        getattr(found, name).argtypes = parameters
    found.ncclGetLastError.restype = c_char_p
    return found


def check(result: int) -> None:
    if result:
        raise Error(library().ncclGetLastError(None).decode(errors="replace"))


def call(name: str, *arguments: object) -> None:
    check(getattr(library(), name)(*arguments))
