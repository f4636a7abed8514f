"""The expert router, under the names of DeepEP's Buffer."""

from collections.abc import Callable
from ctypes import byref, c_void_p
from dataclasses import dataclass
from typing import TypeAlias

import torch  # type: ignore[import-not-found]
import torch.distributed as dist  # type: ignore[import-not-found]

from . import _library as lib
from ._communicator import Communicator, address, current_stream

Rows: TypeAlias = torch.Tensor | tuple[torch.Tensor, torch.Tensor]  # alone, or with their scales
Hook = Callable[[], None]

_SLOTS = 2
_ELEMENTS_PER_SCALE = 128
_INT_MAX = 2**31 - 1


class EventOverlap:
    """The end of a call with `async_finish`, for another stream to wait for."""

    def __init__(self, device: torch.device, is_wanted: bool) -> None:
        self._event = None
        if is_wanted and device.type == "cuda":
            self._event = torch.cuda.current_stream(device).record_event()

    def current_stream_wait(self) -> None:
        if self._event is not None:
            self._event.wait()


@dataclass(frozen=True, eq=False)
class Handle:
    """A dispatched batch. It can be combined once, until two more have been dispatched."""

    offsets: torch.Tensor  # int32: each local expert's first row, and the end of the last's room
    _slot: int
    _tokens: int
    _shape: tuple[int, ...]  # of the received rows, but for the length of one


def _count(name: str, value: int) -> int:
    """ctypes would drop the high bits in silence."""
    if not 0 <= value <= _INT_MAX:
        raise ValueError(f"{name} is {value}, but must be from 0 to {_INT_MAX}")
    return value


class Buffer:
    """Routes tokens to experts and back. Rank r has the r-th equal share of the experts.

    All ranks make it together, with the same arguments, and make the same calls in the same order.
    Given a process group, it makes a Communicator of its own on `device`. No call waits for the
    GPU, so all can be captured in a graph.
    """

    def __init__(
        self,
        group: dist.ProcessGroup | Communicator | None,
        *,
        hidden: int,
        num_experts: int,
        num_topk: int,
        num_max_dispatch_tokens_per_rank: int,
        low_latency_mode: bool = False,
        num_sms: int = 0,
        device: torch.device | str | None = None,
    ) -> None:
        self._config = lib.RouterConfig(
            mode=lib.ROUTE_LATENCY if low_latency_mode else lib.ROUTE_THROUGHPUT,
            experts=_count("num_experts", num_experts),
            topk=_count("num_topk", num_topk),
            hidden=_count("hidden", hidden),
            maxTokens=_count("num_max_dispatch_tokens_per_rank", num_max_dispatch_tokens_per_rank),
            slots=_SLOTS,
            maxBlocks=_count("num_sms", num_sms),
        )
        if isinstance(group, Communicator) and device is not None:
            raise ValueError("a Communicator has its device already; leave out `device`")
        self._owns_communicator = not isinstance(group, Communicator)
        self.communicator = (
            group if isinstance(group, Communicator) else Communicator(group, device)
        )
        self.rank, self.group_size = self.communicator.rank, self.communicator.group_size
        self.low_latency_mode = low_latency_mode
        self._device = self.communicator.device
        self._local_experts = num_experts // self.group_size
        self._most_tokens = self.group_size * num_max_dispatch_tokens_per_rank  # of all ranks
        self._uncombined: list[Handle | None] = [None] * _SLOTS
        self._next_slot = 0
        self._router = c_void_p()
        try:
            comm = self.communicator._comm
            lib.call("tuttiRouterCreate", comm, byref(self._config), byref(self._router))
        except lib.Error:
            self.destroy()
            raise

    def destroy(self) -> None:
        """Waits for this rank's calls. Delete the graphs that hold any first."""
        router, self._router = self._router, c_void_p()
        try:
            lib.call("tuttiRouterDestroy", router)
        finally:
            if self._owns_communicator:
                self.communicator.destroy()

    def low_latency_dispatch(
        self,
        x: torch.Tensor,
        topk_idx: torch.Tensor,
        num_max_dispatch_tokens_per_rank: int,
        num_experts: int,
        *,
        use_fp8: bool = True,
        round_scale: bool = False,
        use_ue8m0: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
    ) -> tuple[Rows, torch.Tensor, Handle, EventOverlap, Hook | None]:
        """Gives rows [local experts, ranks * max tokens, hidden], counts, handle, event and hook.

        With `use_fp8` the rows come with their scales, whose last two dimensions are column-major.
        With `return_recv_hook` the call only sends, and the hook enqueues the receive.
        """
        config = self._config
        if not self.low_latency_mode:
            raise ValueError("low_latency_dispatch needs a Buffer with low_latency_mode=True")
        if (num_max_dispatch_tokens_per_rank, num_experts) != (config.maxTokens, config.experts):
            raise ValueError(
                f"this Buffer was made for {config.maxTokens} tokens and {config.experts} experts, "
                f"not {num_max_dispatch_tokens_per_rank} and {num_experts}"
            )
        if use_fp8 and use_ue8m0 and not round_scale:
            raise ValueError("use_ue8m0 needs round_scale")
        shape = self._local_experts, self._most_tokens
        call = self._begin_dispatch(x, topk_idx, config.hidden, torch.bfloat16)
        call.layout, call.capacity = lib.LAYOUT_BATCHED, self._most_tokens
        rows = self._empty(torch.float8_e4m3fn if use_fp8 else x.dtype, *shape, config.hidden)
        received: Rows = rows
        if use_fp8:
            floats = lib.TOKEN_FP8_POW2 if round_scale else lib.TOKEN_FP8
            call.format = lib.TOKEN_FP8_UE8M0 if use_ue8m0 else floats
            words = config.hidden // _ELEMENTS_PER_SCALE // (4 if use_ue8m0 else 1)
            word = torch.int32 if use_ue8m0 else torch.float32
            scales = self._empty(word, self._local_experts, words, self._most_tokens)
            call.recvScales, call.scaleLayout = scales.data_ptr(), lib.SCALES_BY_COLUMN
            received = rows, scales.transpose(1, 2)
        counts, handle, hook = self._dispatch(call, rows, return_recv_hook, x, topk_idx, received)
        return received, counts, handle, EventOverlap(self._device, async_finish), hook

    def low_latency_combine(
        self,
        x: torch.Tensor,
        topk_idx: torch.Tensor,
        topk_weights: torch.Tensor,
        handle: Handle,
        *,
        async_finish: bool = False,
        return_recv_hook: bool = False,
        out: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, EventOverlap, Hook | None]:
        """Gives each token's weighted sum, an event and a hook. The ids are the dispatch's."""
        shape = handle._tokens, self._config.topk
        address("topk_idx", topk_idx, self._device, shape)
        weights = address("topk_weights", topk_weights, self._device, shape, torch.float32)
        call = lib.Combine(weights=weights)
        out, hook = self._combine(call, x, handle, out, return_recv_hook, topk_weights)
        return out, EventOverlap(self._device, async_finish), hook

    def dispatch(
        self,
        x: Rows,
        *,
        topk_idx: torch.Tensor,
        topk_weights: torch.Tensor | None = None,
        expert_alignment: int = 1,
        num_worst_tokens: int = 0,
        async_finish: bool = False,
    ) -> tuple[Rows, None, torch.Tensor, torch.Tensor, Handle, EventOverlap]:
        """Gives rows, None, each row's weight, each local expert's count, handle and event.

        There is a row for each token and expert, sorted by expert, so there are no ids to give.
        Expert e's begin at handle.offsets[e]. There is room for `num_worst_tokens` rows, or else
        for any routing. `x` is bfloat16, or a pair of rows and scales that pass as they are.
        """
        config = self._config
        rows, scales = x if isinstance(x, tuple) else (x, None)
        if scales is None:
            call = self._begin_dispatch(rows, topk_idx, config.hidden, torch.bfloat16)
        else:
            call = self._begin_dispatch(rows, topk_idx, None)
        call.weights = address(
            "topk_weights", topk_weights, self._device, topk_idx.shape, torch.float32
        )
        enough = self._most_tokens * min(config.topk, self._local_experts)
        enough += self._local_experts * max(expert_alignment - 1, 0)
        call.layout, call.alignment = lib.LAYOUT_FLAT, _count("expert_alignment", expert_alignment)
        call.capacity = _count("num_worst_tokens", num_worst_tokens or enough)
        recv_rows = self._empty(rows.dtype, call.capacity, rows.shape[1])
        recv_weights = self._empty(torch.float32, call.capacity)
        call.recvWeights = recv_weights.data_ptr()
        received: Rows = recv_rows
        if scales is not None:
            call.scales = address("x's scales", scales, self._device, (len(rows), None))
            recv_scales = self._empty(scales.dtype, call.capacity, scales.shape[1])
            call.format, call.recvScales = lib.TOKEN_BYTES, recv_scales.data_ptr()
            call.rowBytes = _count("a row's size", rows.shape[1] * rows.element_size())
            call.scaleBytes = _count("its scales' size", scales.shape[1] * scales.element_size())
            received = recv_rows, recv_scales
        counts, handle, _ = self._dispatch(call, recv_rows, False)
        event = EventOverlap(self._device, async_finish)
        return received, None, recv_weights, counts, handle, event

    def combine(
        self, x: torch.Tensor, handle: Handle, *, weighted: bool = False, async_finish: bool = False
    ) -> tuple[torch.Tensor, None, EventOverlap]:
        """Gives each token's sum, None and an event. `weighted` applies the dispatch's weights."""
        out, _ = self._combine(lib.Combine(unweighted=not weighted), x, handle, None, False)
        return out, None, EventOverlap(self._device, async_finish)

    def _empty(self, dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=self._device)

    def _begin_dispatch(
        self, x: torch.Tensor, ids: torch.Tensor, width: int | None, *dtypes: torch.dtype
    ) -> lib.Dispatch:
        rows = address("x", x, self._device, (None, width), *dtypes)
        shape = len(x), self._config.topk
        return lib.Dispatch(
            slot=self._next_slot,
            tokens=_count("the number of tokens", len(x)),
            rows=rows,
            ids=address("topk_idx", ids, self._device, shape, torch.int64, torch.int32),
            idBytes=ids.element_size(),
        )

    def _dispatch(
        self, call: lib.Dispatch, rows: torch.Tensor, in_halves: bool, *tensors: object
    ) -> tuple[torch.Tensor, Handle, Hook | None]:
        counts = self._empty(torch.int32, self._local_experts)
        offsets = self._empty(torch.int32, self._local_experts + 1)
        call.recvRows, call.recvCounts = rows.data_ptr(), counts.data_ptr()
        call.recvOffsets = offsets.data_ptr()
        hook = self._issue("tuttiDispatch", call, in_halves, [counts, offsets, *tensors])
        handle = Handle(offsets, call.slot, call.tokens, tuple(rows.shape[:-1]))
        self._uncombined[call.slot] = handle
        self._next_slot = (call.slot + 1) % _SLOTS
        return counts, handle, hook

    def _combine(
        self,
        call: lib.Combine,
        x: torch.Tensor,
        handle: Handle,
        out: torch.Tensor | None,
        in_halves: bool,
        *tensors: object,
    ) -> tuple[torch.Tensor, Hook | None]:
        if self._uncombined[handle._slot] is not handle:
            raise ValueError(
                "handle has been combined already, is another Buffer's, or two batches have been "
                "dispatched since"
            )
        shape = handle._tokens, self._config.hidden
        out = self._empty(torch.bfloat16, *shape) if out is None else out
        call.slot, call.tokens = handle._slot, handle._tokens
        call.rows = address("x", x, self._device, (*handle._shape, shape[1]), torch.bfloat16)
        call.output = address("out", out, self._device, shape, torch.bfloat16)
        hook = self._issue("tuttiCombine", call, in_halves, [x, out, *tensors])
        self._uncombined[handle._slot] = None
        return out, hook

    def _issue(
        self, function: str, call: lib.Sized, in_halves: bool, tensors: list[object]
    ) -> Hook | None:
        """`call` points into `tensors`, so the hook keeps them alive."""

        def run(halves: int) -> None:
            lib.call(function, self._router, byref(call), halves, current_stream(self._device))

        def receive() -> None:
            if not tensors:
                raise ValueError("this hook has been called already")
            run(lib.RECEIVE)
            tensors.clear()

        run(lib.SEND if in_halves else lib.SEND_AND_RECEIVE)
        return receive if in_halves else None
