"""The model beside published figures. `python3 -m tests.cli.published` prints the table."""

from typing import NamedTuple

from tests.cli.tool import plan


class Figure(NamedTuple):
    use: str  # what the model's constants owe to it
    case: str
    question: str
    key: str
    published: float
    multicast: bool = True


US, GBS = "modelled_us", "modelled_busbw"
B200, NVL72 = "--gpu b200", "--gpu b200 --ranks 72 --domain 72"


def series(case: str, question: str, key: str, published: dict[str, float]) -> list[Figure]:
    return [
        Figure("No", f"{case}, {size}iB", f"{question} {size}", key, value)
        for size, value in published.items()
    ]


def as_busbw(rates: dict[str, float]) -> dict[str, float]:
    return {size: rate * 2 * 7 / 8 for size, rate in rates.items()}


FIGURES = [
    Figure("Yes", "8 H100, peak, NCCL", "allreduce 8G", GBS, 480),
    Figure("Yes", "8 H100, peak without multicast, NCCL", "allreduce 8G", GBS, 370, False),
    Figure("Yes", "8 B300, peak, NCCL", f"allreduce 8G {B200}", GBS, 845),
    Figure("Yes", "8 B300, peak without multicast, NCCL", f"allreduce 8G {B200}", GBS, 695, False),
    Figure("Alike", "8 B200, peak, NCCL", f"allreduce 8G {B200}", GBS, 830),
    Figure("Alike", "8 H100, all-to-all, peak, NCCL", "alltoall 8G", GBS, 370),
    *series("8 H100, MSCCL++", "allreduce", US, {"1K": 6.4, "64K": 6.6, "256K": 7.4, "1M": 10.3}),
    *series("8 H100, MSCCL++", "allreduce", GBS, as_busbw({"4M": 190, "16M": 246, "64M": 266})),
    *series(
        "8 GB200, NCCL's two-shot example",
        f"allreduce {B200}",
        US,
        {"1K": 5.7, "64K": 6.3, "256K": 7.3, "1M": 14.0},
    ),
    *series("8 GB200, NCCL's all-to-all example", f"alltoall {B200}", US, {"8K": 4.1}),
    *series(
        "32 GB200, NCCL's all-to-all example",
        f"alltoall {B200} --ranks 32 --domain 32",
        US,
        {"32K": 5.1},
    ),
    *series("NVL72, NCCL", f"allreduce {NVL72}", GBS, {"512M": 586, "4G": 839}),
    *series(
        "2 × 8 H100, MSCCL++",
        "allreduce --ranks 16",
        US,
        {"1K": 17.5, "64K": 18, "256K": 22, "1M": 34},
    ),
]


def row(figure: Figure) -> str:
    answer = plan(figure.question, NCCL_NVLS_ENABLE=str(int(figure.multicast)))
    modelled = answer["plans"][0][figure.key]
    unit, digits = ("µs", 1) if figure.key == US else ("GB/s", 0)
    error = round(100 * (modelled / figure.published - 1))
    cells = [f"{value:.{digits}f} {unit}" for value in (figure.published, modelled)]
    return f"| {figure.use} | {figure.case} | {' | '.join(cells)} | {error:+}% |"


def table() -> str:
    head = ["| Fitted | Case | Published | Modelled | Error |", "| --- | --- | --- | --- | --- |"]
    return "\n".join(head + [row(figure) for figure in FIGURES])


if __name__ == "__main__":
    print(table())
