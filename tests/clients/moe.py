"""Usage: torchrun moe.py BACKEND DEVICE CASE...

One rank of a job that routes a small MoE layer through the installed Python module, and compares it
with the whole layer computed in this process. PyTorch's own kernels cannot be simulated, so the
experts run on the CPU.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch  # type: ignore[import-not-found]
import torch.distributed as dist  # type: ignore[import-not-found]
import tutti  # type: ignore[import-not-found]

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
BACKEND = sys.argv[1]
DEVICE = torch.device("cpu" if sys.argv[2] == "cpu" else f"cuda:{os.environ['LOCAL_RANK']}")
HIDDEN, INNER, LOCAL_EXPERTS, TOPK, MAX_TOKENS = 512, 32, 3, 3, 8
EXPERTS = RANKS * LOCAL_EXPERTS
OWN_EXPERTS = range(RANK * LOCAL_EXPERTS, (RANK + 1) * LOCAL_EXPERTS)

torch.manual_seed(0)
GATE = torch.randn(HIDDEN, EXPERTS) / HIDDEN**0.5
UP = torch.randn(EXPERTS, HIDDEN, INNER) / HIDDEN**0.5
DOWN = torch.randn(EXPERTS, INNER, HIDDEN) / INNER**0.5

CASES: dict[str, Callable[[], None]] = {}


def case(function: Callable[[], None]) -> Callable[[], None]:
    CASES[function.__name__] = function
    return function


# ---- The layer in one process ----


@dataclass
class Batch:
    x: torch.Tensor
    ids: torch.Tensor
    weights: torch.Tensor

    def on_device(self) -> "Batch":
        return Batch(self.x.to(DEVICE), self.ids.to(DEVICE), self.weights.to(DEVICE))


def noise(rank: int, step: int, *shape: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(1 + rank + RANKS * step)
    return torch.randn(shape, generator=generator).bfloat16()


def batch(step: int, tokens: int | None = None) -> Batch:
    """Ranks differ in their tokens, and one has none. Token 0 lacks an expert, and token 1 all."""
    if tokens is None:
        tokens = (RANK + step) % RANKS * MAX_TOKENS // (RANKS - 1)
    x = noise(RANK, step, tokens, HIDDEN)
    weights, ids = (x.float() @ GATE).softmax(-1).topk(TOPK)
    ids[:1, 1] = ids[1:2] = -1
    return Batch(x, ids, weights)


def expert(index: int, row: torch.Tensor) -> torch.Tensor:
    """One row at a time, so that its bits do not depend on the others."""
    return (torch.nn.functional.silu(row.float() @ UP[index]) @ DOWN[index]).bfloat16()


def layer(rows: torch.Tensor, routed: Batch) -> torch.Tensor:
    total = torch.zeros(len(rows), HIDDEN)
    for token, place in (routed.ids >= 0).nonzero().tolist():
        result = expert(routed.ids[token, place], rows[token])
        total[token] += routed.weights[token, place] * result.float()
    return total.bfloat16()


def quantised(x: torch.Tensor, to_powers_of_two: bool) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = x.float().unflatten(1, (-1, 128))
    scales = blocks.abs().amax(-1).clamp(min=1e-4) / 448
    scales = scales.log2().ceil().exp2() if to_powers_of_two else scales
    return (blocks / scales[..., None]).flatten(1).to(torch.float8_e4m3fn), scales


def restored(rows: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    if scales.dtype == torch.int32:
        exponents = torch.stack([scales >> shift & 255 for shift in (0, 8, 16, 24)], -1)
        scales = (exponents.flatten(-2) - 127.0).exp2()
    return rows.float() * scales.repeat_interleave(128, -1)


def expect(found: torch.Tensor, wanted: torch.Tensor, tolerance: float = 0) -> None:
    torch.testing.assert_close(found.cpu().float(), wanted.float(), rtol=tolerance, atol=tolerance)


# ---- The layer on all ranks ----


@contextmanager
def buffer_for(low_latency_mode: bool, group: Any = None) -> Iterator[Any]:
    buffer = tutti.Buffer(
        group or dist.group.WORLD,
        hidden=HIDDEN,
        num_experts=EXPERTS,
        num_topk=TOPK,
        num_max_dispatch_tokens_per_rank=MAX_TOKENS,
        low_latency_mode=low_latency_mode,
        device=None if group else DEVICE,
    )
    yield buffer
    buffer.destroy()


def run_experts(received: Any, counts: torch.Tensor, handle: Any) -> torch.Tensor:
    """Rows that no token is in are NaN, which would show in any sum."""
    is_pair = isinstance(received, tuple)
    rows = restored(received[0].cpu(), received[1].cpu()) if is_pair else received.cpu()
    results = torch.full(rows.shape, torch.nan, dtype=torch.bfloat16)
    for index, first, count in zip(
        OWN_EXPERTS, handle.offsets.tolist()[:-1], counts.tolist(), strict=True
    ):
        for row in range(first, first + count):
            results.view(-1, HIDDEN)[row] = expert(index, rows.reshape(-1, HIDDEN)[row])
    return results.to(DEVICE)


def decode(buffer: Any, routed: Batch, **options: bool) -> torch.Tensor:
    own = routed.on_device()
    received, counts, handle, event, hook = buffer.low_latency_dispatch(
        own.x, own.ids, MAX_TOKENS, EXPERTS, async_finish=True, **options
    )
    event.current_stream_wait()
    assert hook is None
    if options["use_fp8"]:
        assert received[0].shape == (LOCAL_EXPERTS, RANKS * MAX_TOKENS, HIDDEN)
        assert received[1].stride(1) == 1
    results = run_experts(received, counts, handle)
    return buffer.low_latency_combine(results, own.ids, own.weights, handle)[0]


@case
def decoding() -> None:
    with buffer_for(low_latency_mode=True) as buffer:
        for step in range(3):
            routed = batch(step)
            expect(decode(buffer, routed, use_fp8=False), layer(routed.x, routed))


@case
def decoding_in_fp8() -> None:
    with buffer_for(low_latency_mode=True) as buffer:
        routed = batch(3)
        # Dividing by a scale and multiplying by its inverse may round a few elements apart.
        wanted = layer(restored(*quantised(routed.x, False)), routed)
        expect(decode(buffer, routed, use_fp8=True), wanted, 4e-3)
        wanted = layer(restored(*quantised(routed.x, True)), routed)
        for packed in (False, True):
            expect(decode(buffer, routed, use_fp8=True, round_scale=True, use_ue8m0=packed), wanted)


@case
def two_batches_with_hooks() -> None:
    with buffer_for(low_latency_mode=True) as buffer:
        batches = [batch(4), batch(5)]
        owns = [routed.on_device() for routed in batches]
        sent = [
            buffer.low_latency_dispatch(
                own.x, own.ids, MAX_TOKENS, EXPERTS, use_fp8=False, return_recv_hook=True
            )
            for own in owns
        ]
        returning = []
        for own, (received, counts, handle, _, hook) in zip(owns, sent, strict=True):
            hook()
            results, out = run_experts(received, counts, handle), torch.empty_like(own.x)
            _, _, hook = buffer.low_latency_combine(
                results, own.ids, own.weights, handle, return_recv_hook=True, out=out
            )
            returning.append((out, hook))
        for routed, (out, hook) in zip(batches, returning, strict=True):
            hook()
            expect(out, layer(routed.x, routed))


@case
def prefill() -> None:
    """Each rank's partial sum is rounded, so the bits may differ from those of one process."""
    with buffer_for(low_latency_mode=False) as buffer:
        routed = batch(6)
        own = routed.on_device()
        received, _, weights, counts, handle, _ = buffer.dispatch(
            own.x, topk_idx=own.ids, topk_weights=own.weights, expert_alignment=4
        )
        assert all(offset % 4 == 0 for offset in handle.offsets.tolist())
        results = run_experts(received, counts, handle).cpu() * weights.cpu()[:, None]
        combined, _, _ = buffer.combine(results.bfloat16().to(DEVICE), handle)
        expect(combined, layer(routed.x, routed), 4e-3)

        rows, scales = quantised(routed.x, False)
        received, _, _, counts, handle, _ = buffer.dispatch(
            (rows.to(DEVICE), scales.to(DEVICE)),
            topk_idx=routed.ids.int().to(DEVICE),
            topk_weights=own.weights,
        )
        combined, _, _ = buffer.combine(
            run_experts(received, counts, handle), handle, weighted=True
        )
        expect(combined, layer(restored(rows, scales), routed), 4e-3)


@case
def graph() -> None:
    """The experts pass their rows back as they are."""
    with buffer_for(low_latency_mode=True) as buffer:
        own, captured = batch(7, MAX_TOKENS).on_device(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            received, _, handle, _, _ = buffer.low_latency_dispatch(
                own.x, own.ids, MAX_TOKENS, EXPERTS, use_fp8=False
            )
            combined, _, _ = buffer.low_latency_combine(received, own.ids, own.weights, handle)
        for step in (8, 9):
            routed = batch(step, MAX_TOKENS)
            for name in ("x", "ids", "weights"):
                getattr(own, name).copy_(getattr(routed, name))
            captured.replay()
            weights = routed.weights * (routed.ids >= 0)
            total = torch.zeros(MAX_TOKENS, HIDDEN)
            for weight in weights.T:
                total += weight[:, None] * routed.x
            expect(combined, total.bfloat16())
        del captured


@case
def fused_all_reduce() -> None:
    communicator = tutti.Communicator(device=DEVICE)
    terms = [noise(rank, 10, 5, HIDDEN) for rank in range(RANKS)]
    residual, weight = noise(0, 11, 5, HIDDEN), noise(0, 12, HIDDEN)
    summed = torch.stack(terms).float().sum(0).bfloat16() + residual
    normed = torch.nn.functional.rms_norm(summed.float(), [HIDDEN], weight.float() + 1, 1e-2)
    arguments = terms[RANK].to(DEVICE), weight.to(DEVICE), 1e-2, residual.to(DEVICE)
    output, new_residual = communicator.all_reduce_rms_norm(*arguments, weight_offset=1)
    expect(new_residual, summed)
    expect(output, normed, 2**-8)
    scale = torch.tensor(0.25).to(DEVICE)
    cast, new_residual = communicator.all_reduce_rms_norm(*arguments, scale=scale, weight_offset=1)
    expect(new_residual, summed)
    expect(cast, (output.cpu().float() / 0.25).to(torch.float8_e4m3fn))
    with buffer_for(True, communicator) as buffer:
        routed = batch(13)
        expect(decode(buffer, routed, use_fp8=False), layer(routed.x, routed))
    communicator.check()
    communicator.destroy()


@contextmanager
def refusal(kind: type[Exception], text: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"nothing said {text!r}")


@case
def mistakes() -> None:
    with buffer_for(low_latency_mode=True) as buffer:
        routed = batch(14, 4)
        own = routed.on_device()
        for x, ids, text in [
            (routed.x.float().to(DEVICE), own.ids, "must be torch.bfloat16"),
            (own.x, own.ids[:3], f"must have [4, {TOPK}]"),
            (own.x[::2], own.ids[:2], "contiguous"),
            (own.x.to("meta"), own.ids, f"must be on {DEVICE}"),
        ]:
            with refusal(ValueError, text):
                buffer.dispatch(x, topk_idx=ids)
        with refusal(ValueError, f"made for {MAX_TOKENS} tokens"):
            buffer.low_latency_dispatch(own.x, own.ids, MAX_TOKENS + 1, EXPERTS)
        received, _, _, _, handle, _ = buffer.dispatch(own.x, topk_idx=own.ids)
        buffer.combine(received, handle)
        with refusal(ValueError, "combined already"):
            buffer.combine(received, handle)

        routed.ids[2, 0] = EXPERTS if RANK == 1 else 0
        with refusal(tutti.Error, "oken 2"):
            buffer.dispatch(own.x, topk_idx=routed.ids.to(DEVICE))[3].cpu()
            buffer.communicator.check()


def main() -> None:
    if DEVICE.type == "cuda":
        torch.cuda.set_device(DEVICE)
    dist.init_process_group(BACKEND)
    for name in sys.argv[3:]:
        CASES[name]()
        os.write(1, f"rank {RANK} passed {name}\n".encode())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
