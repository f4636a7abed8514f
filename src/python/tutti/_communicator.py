"""A communicator for the ranks of a process group."""

from collections.abc import Sequence
from ctypes import byref, c_int, c_void_p

import torch  # type: ignore[import-not-found]
import torch.distributed as dist  # type: ignore[import-not-found]

from . import _library as lib

_DATATYPES = {torch.bfloat16: lib.BFLOAT16, torch.float16: lib.FLOAT16}


def address(
    name: str,
    tensor: torch.Tensor | None,
    device: torch.device,
    shape: Sequence[int | None],
    *dtypes: torch.dtype,
) -> int | None:
    """The library sees only an address, so all else is checked here. None fits any length."""
    if tensor is None:
        return None
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, but must be on {device}")
    if dtypes and tensor.dtype not in dtypes:
        raise ValueError(f"{name} is {tensor.dtype}, but must be {' or '.join(map(str, dtypes))}")
    if tensor.dim() != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, tensor.shape, strict=True)
    ):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{name} has shape {list(tensor.shape)}, but must have [{wanted}]")
    if not tensor.is_contiguous():
        raise ValueError(f"{name} must be contiguous")
    return int(tensor.data_ptr())


def current_stream(device: torch.device) -> int | None:
    return int(torch.cuda.current_stream(device).cuda_stream) if device.type == "cuda" else None


def _choose_device(device: torch.device | str | None) -> torch.device:
    chosen = torch.device("cuda" if device is None else device)
    if chosen.type == "cpu":
        return torch.device("cpu")
    if chosen.type != "cuda":
        raise ValueError(f"device is {chosen}, but must be a CUDA device or the CPU")
    return torch.device("cuda", torch.cuda.current_device()) if chosen.index is None else chosen


def _share_id(group: dist.ProcessGroup, device: torch.device) -> lib.UniqueId:
    unique_id = lib.UniqueId()
    if dist.get_rank(group) == 0:
        lib.call("ncclGetUniqueId", byref(unique_id))
    carrier = torch.tensor(list(unique_id.internal), dtype=torch.uint8, device="cpu")
    if dist.get_backend(group) in ("nccl", "cuda:nccl"):
        carrier = carrier.to(device if device.type == "cuda" else "cuda")
    dist.broadcast(carrier, dist.get_global_rank(group, 0), group)
    return lib.UniqueId.from_buffer_copy(bytes(carrier.tolist()))


class Communicator:
    """All ranks of `group` make it together. The group, of any backend, only carries its id.

    `device` is the current GPU unless it is given. With "cpu", calls return when they are done.
    Otherwise they are enqueued on the current stream.
    """

    def __init__(
        self, group: dist.ProcessGroup | None = None, device: torch.device | str | None = None
    ) -> None:
        lib.library()  # Fails on every rank, before any waits for another.
        group = dist.group.WORLD if group is None else group
        self.rank: int = dist.get_rank(group)
        self.group_size: int = dist.get_world_size(group)
        self.device = _choose_device(device)
        self._comm = c_void_p()
        joining = byref(self._comm), self.group_size, _share_id(group, self.device), self.rank
        if self.device.type == "cpu":
            lib.call("tuttiCommInitHost", *joining, None)
            return
        with torch.cuda.device(self.device):
            torch.cuda.synchronize()  # PyTorch makes a device's context only when it is used.
            lib.call("ncclCommInitRank", *joining)

    def destroy(self) -> None:
        """Waits for this rank's calls. Delete the graphs that hold any first."""
        comm, self._comm = self._comm, c_void_p()
        lib.call("ncclCommDestroy", comm)

    def check(self) -> None:
        """Raises the error that a call has met while it ran, if any. It does not wait."""
        result = c_int()
        lib.call("ncclCommGetAsyncError", self._comm, byref(result))
        lib.check(result.value)

    def all_reduce_rms_norm(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        eps: float,
        residual: torch.Tensor | None = None,
        *,
        scale: torch.Tensor | None = None,
        weight_offset: float = 0.0,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Gives RMSNorm(h) and h, where h is the sum of all ranks' `x`, plus `residual`.

        With `scale`, a single float32, the first result is divided by it and is float8_e4m3fn.
        """
        device = self.device
        source = address("x", x, device, [None] * max(x.dim(), 1), *_DATATYPES)
        hidden = x.shape[-1]
        summed = torch.empty_like(x)
        output = torch.empty_like(x, dtype=x.dtype if scale is None else torch.float8_e4m3fn)
        arguments = lib.RmsNorm(
            input=source,
            residual=address("residual", residual, device, x.shape, x.dtype),
            weight=address("weight", weight, device, [hidden], x.dtype),
            residualOut=summed.data_ptr(),
            output=output.data_ptr(),
            rows=x.shape[:-1].numel(),
            hidden=hidden,
            datatype=_DATATYPES[x.dtype],
            outputType=_DATATYPES[x.dtype],
            epsilon=eps,
            weightOffset=weight_offset,
        )
        if scale is not None:
            arguments.scale = address("scale", scale, device, [1] * scale.dim(), torch.float32)
            arguments.scratch = summed.data_ptr()
            arguments.outputType = lib.FLOAT8_E4M3
        lib.call("tuttiAllReduceRmsNorm", byref(arguments), self._comm, current_stream(device))
        return output, summed
