"""Usage: torchrun trainer.py [--eager] [--abort] CASE...

One rank of a job that uses torch.distributed and knows nothing of Tutti. PyTorch's own kernels
cannot be simulated, so tensors are made and checked on the CPU, and only copied to the GPU.
"""

import argparse
import os
from collections.abc import Callable

import torch  # type: ignore[import-not-found]
import torch.distributed as dist  # type: ignore[import-not-found]

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
DEVICE = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
EVERYONE = range(RANKS)
NEXT, PREVIOUS = (RANK + 1) % RANKS, (RANK - 1) % RANKS
SMALL, LARGE = 37, 100_003

CASES: dict[str, Callable[[], None]] = {}


def case(function: Callable[[], None]) -> Callable[[], None]:
    CASES[function.__name__] = function
    return function


def data(rank: int, count: int, dtype: torch.dtype = torch.float32, salt: int = 0) -> torch.Tensor:
    """Any rank can make any other's. Sums of four are exact, even in bfloat16."""
    generator = torch.Generator().manual_seed(rank + RANKS * (salt + count))
    return torch.randint(-30, 30, (count,), generator=generator).to(dtype)


def mine(count: int, dtype: torch.dtype = torch.float32, salt: int = 0) -> torch.Tensor:
    return data(RANK, count, dtype, salt).to(DEVICE)


def everyones(count: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.stack([data(rank, count, dtype) for rank in EVERYONE])


def blank(count: int) -> torch.Tensor:
    return torch.full((count,), torch.nan).to(DEVICE)


def expect(found: torch.Tensor, wanted: torch.Tensor) -> None:
    torch.testing.assert_close(found.cpu(), wanted, rtol=0, atol=0)


@case
def all_reduce() -> None:
    for count, dtype in [(SMALL, torch.int64), (LARGE, torch.float32), (LARGE, torch.bfloat16)]:
        tensor = mine(count, dtype)
        dist.all_reduce(tensor)
        expect(tensor, everyones(count, dtype).sum(0))
    for op, wanted in [
        (dist.ReduceOp.MAX, everyones(SMALL).amax(0)),
        (dist.ReduceOp.MIN, everyones(SMALL).amin(0)),
        (dist.ReduceOp.PRODUCT, everyones(SMALL).prod(0)),
        (dist.ReduceOp.AVG, everyones(SMALL).mean(0)),
        (dist._make_nccl_premul_sum(0.5), everyones(SMALL).sum(0) / 2),
    ]:
        tensor = mine(SMALL)
        dist.all_reduce(tensor, op)
        expect(tensor, wanted)


@case
def broadcast() -> None:
    for count, root in [(SMALL, 0), (LARGE, RANKS - 1)]:
        tensor = mine(count)
        dist.broadcast(tensor, root)
        expect(tensor, data(root, count))


@case
def reduce() -> None:
    tensor = mine(LARGE)
    dist.reduce(tensor, 1)
    expect(tensor, everyones(LARGE).sum(0) if RANK == 1 else data(RANK, LARGE))


@case
def all_gather_into_tensor() -> None:
    for count in (SMALL, LARGE):
        gathered = blank(RANKS * count)
        dist.all_gather_into_tensor(gathered, mine(count))
        expect(gathered, everyones(count).flatten())


@case
def reduce_scatter_tensor() -> None:
    for count in (SMALL, LARGE):
        share = blank(count)
        dist.reduce_scatter_tensor(share, mine(RANKS * count))
        expect(share, everyones(RANKS * count).sum(0).chunk(RANKS)[RANK])


@case
def uneven_all_gather() -> None:
    counts = [SMALL + 1000 * rank for rank in EVERYONE]
    parts = [blank(count) for count in counts]
    dist.all_gather(parts, mine(counts[RANK]))
    for rank, part in enumerate(parts):
        expect(part, data(rank, counts[rank]))


@case
def uneven_reduce_scatter() -> None:
    counts = [SMALL + 1000 * rank for rank in EVERYONE]
    share = blank(counts[RANK])
    dist.reduce_scatter(share, [mine(count) for count in counts])
    expect(share, everyones(counts[RANK]).sum(0))


@case
def gather() -> None:
    parts = [blank(SMALL) for _ in EVERYONE] if RANK == 2 else []
    dist.gather(mine(SMALL), parts, 2)
    for rank, part in enumerate(parts):
        expect(part, data(rank, SMALL))


@case
def scatter() -> None:
    share = blank(SMALL)
    dist.scatter(share, [mine(SMALL, salt=rank) for rank in EVERYONE] if RANK == 2 else [], 2)
    expect(share, data(2, SMALL, salt=RANK))


@case
def all_to_all_single() -> None:
    for count in (SMALL, LARGE):
        received = blank(RANKS * count)
        dist.all_to_all_single(received, mine(RANKS * count))
        expect(received, everyones(RANKS * count).chunk(RANKS, 1)[RANK].flatten())


@case
def uneven_all_to_all_single() -> None:
    def sent(source: int) -> list[int]:
        return [[0, 1, SMALL, LARGE][(source * source + target) % 4] for target in EVERYONE]

    parts = [data(rank, sum(sent(rank))).split(sent(rank))[RANK] for rank in EVERYONE]
    counts = [len(part) for part in parts]
    received = blank(sum(counts))
    dist.all_to_all_single(received, mine(sum(sent(RANK))), counts, sent(RANK))
    expect(received, torch.cat(parts))


@case
def batch_isend_irecv() -> None:
    forward, backward = blank(LARGE), blank(SMALL)
    operations = [
        dist.P2POp(dist.irecv, forward, PREVIOUS),
        dist.P2POp(dist.irecv, backward, NEXT),
        dist.P2POp(dist.isend, mine(LARGE), NEXT),
        dist.P2POp(dist.isend, mine(SMALL), PREVIOUS),
    ]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    expect(forward, data(PREVIOUS, LARGE))
    expect(backward, data(NEXT, SMALL))


@case
def send_and_recv() -> None:
    """A pipeline. Unless the job is eager, each pair of ranks makes a communicator of its own."""
    tensor = mine(LARGE)
    if RANK > 0:
        dist.recv(tensor, PREVIOUS)
    if RANK < RANKS - 1:
        dist.send(tensor, NEXT)
    expect(tensor, data(0, LARGE))


@case
def new_group() -> None:
    """An eager job splits its communicator for these."""
    for members in ([0, 2], [1, 2, 3]):
        group = dist.new_group(members)
        if RANK in members:
            tensor = mine(SMALL)
            dist.all_reduce(tensor, group=group)
            expect(tensor, everyones(SMALL)[members].sum(0))


@case
def async_op() -> None:
    """They run on PyTorch's own stream, and the synchronous one among them on the current one."""
    counts = [LARGE, SMALL, SMALL + 1, LARGE + 1]
    tensors = [mine(count) for count in counts]
    works = [dist.all_reduce(tensor, async_op=i != 2) for i, tensor in enumerate(tensors)]
    for count, tensor, work in reversed(list(zip(counts, tensors, works, strict=True))):
        if work:
            work.wait()
        expect(tensor, everyones(count).sum(0))


@case
def barrier() -> None:
    """Each rank in turn marks its arrival, which all must see once they are through."""
    store = dist.distributed_c10d._get_default_store()
    for turn in EVERYONE:
        if turn == RANK:
            store.set("arrived", str(turn))
        dist.barrier()
        assert int(store.get("arrived")) >= turn


@case
def graph() -> None:
    tensor, captured = mine(LARGE), torch.cuda.CUDAGraph()
    dist.all_reduce(mine(1))
    with torch.cuda.graph(captured):
        dist.all_reduce(tensor)
    for salt in (1, 2):
        tensor.copy_(data(RANK, LARGE, salt=salt))
        captured.replay()
        expect(tensor, torch.stack([data(rank, LARGE, salt=salt) for rank in EVERYONE]).sum(0))


def abort() -> None:
    """Rank 0 never joins the all-reduce that the others are stuck in."""
    tensor = mine(SMALL)
    dist.all_reduce(tensor)
    if RANK > 0:
        dist.all_reduce(tensor, async_op=True)
    dist.distributed_c10d._abort_process_group()
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--abort", action="store_true")
    parser.add_argument("cases", nargs="+", choices=CASES)
    options = parser.parse_args()

    torch.cuda.set_device(DEVICE)
    dist.init_process_group("nccl", device_id=DEVICE if options.eager else None)
    for name in options.cases:
        CASES[name]()
        os.write(1, f"rank {RANK} passed {name}\n".encode())
    if options.abort:
        abort()
    else:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
