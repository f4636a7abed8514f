"""The model beside published figures. `python3 -m tests.cli.published` prints the table.

Constants may be fitted only to the figures marked FIT. Of a series that is fitted at all, those
are every other size up to 1 MiB, from the smallest, and the peak."""

import statistics
from typing import NamedTuple

from tests.cli.tool import plan

FIT, HELD_OUT = True, False
US, GBS = "µs", "GB/s"
B200, NVL72 = "--gpu b200", "--gpu b200 --ranks 72 --domain 72"
UNICAST = {"NCCL_NVLS_ENABLE": "0"}


class Series(NamedTuple):
    case: str
    question: str
    unit: str
    figures: dict[str, tuple[float, bool]]  # by size
    settings: dict[str, str] | None = None  # for a source that names its algorithm


def alternating(*microseconds: float) -> dict[str, tuple[float, bool]]:
    sizes = zip(("1K", "64K", "256K", "1M"), microseconds, strict=True)
    return {size: (time, place % 2 == 0) for place, (size, time) in enumerate(sizes)}


def held_out(figures: dict[str, tuple[float, bool]]) -> dict[str, tuple[float, bool]]:
    return {size: (value, HELD_OUT) for size, (value, _) in figures.items()}


def forcing(collective: str, algorithm: str) -> dict[str, str]:
    return {f"NCCL_TUTTI_{collective}_ALGO": algorithm}


def bus(rate: float) -> tuple[float, bool]:
    return rate * 2 * 7 / 8, HELD_OUT


SERIES = [
    Series("8 H100, NCCL", "allreduce", GBS, {"8G": (480, FIT)}),
    Series("8 H100, NCCL, no multicast", "allreduce", GBS, {"8G": (370, FIT)}, UNICAST),
    Series("8 B300, NCCL", f"allreduce {B200}", GBS, {"8G": (845, FIT)}),
    Series("8 B300, NCCL, no multicast", f"allreduce {B200}", GBS, {"8G": (695, FIT)}, UNICAST),
    Series("8 B200, NCCL", f"allreduce {B200}", GBS, {"8G": (830, HELD_OUT)}),
    Series("NVL72, NCCL", f"allreduce {NVL72}", GBS, {"512M": (586, HELD_OUT), "4G": (839, FIT)}),
    Series("8 H100, NCCL, all-to-all", "alltoall", GBS, {"8G": (370, HELD_OUT)}),
    Series("2 × 8 H100, NCCL, all-to-all", "alltoall --ranks 16", GBS, {"8G": (90.9, HELD_OUT)}),
    Series("8 H100, MSCCL++", "allreduce", US, alternating(6.4, 6.6, 7.4, 10.3)),
    Series("8 H100, MSCCL++", "allreduce", GBS, {"4M": bus(190), "16M": bus(246), "64M": bus(266)}),
    Series("8 H200, MSCCL++ in SGLang", "allreduce", US, held_out(alternating(5.9, 8.2, 10.6, 14))),
    Series("2 × 8 H100, MSCCL++", "allreduce --ranks 16", US, alternating(17.5, 18, 22, 34)),
    Series(
        "8 GB200, two-shot, polling the data",
        f"allreduce {B200}",
        US,
        alternating(5.7, 6.3, 7.3, 14.0),
        forcing("ALLREDUCE", "twoshot-flag"),
    ),
    Series(
        "8 GB200, two-shot, with a barrier",
        f"allreduce {B200}",
        US,
        alternating(9.1, 9.6, 9.8, 13.6),
        forcing("ALLREDUCE", "twoshot"),
    ),
    *(
        Series(
            f"{ranks} GB200, all-to-all, {way}",
            f"alltoall {B200} --ranks {ranks} --domain {ranks}",
            US,
            {f"{ranks}K": (time, use)},
            forcing("ALLTOALL", algorithm),
        )
        for ranks, way, algorithm, time, use in [
            (8, "polling the data", "direct-flag", 4.1, FIT),
            (8, "with a barrier", "direct", 6.7, FIT),
            (32, "polling the data", "direct-flag", 5.1, HELD_OUT),
            (32, "with a barrier", "direct", 12.9, HELD_OUT),
        ]
    ),
]


class Comparison(NamedTuple):
    fitted: bool
    case: str
    unit: str
    published: float
    modelled: float

    def error(self) -> float:
        return self.modelled / self.published - 1

    def row(self) -> str:
        digits = 1 if self.unit == US else 0
        cells = [f"{value:.{digits}f} {self.unit}" for value in (self.published, self.modelled)]
        return f"| {self.case} | {' | '.join(cells)} | {round(100 * self.error()):+}% |"


def compare(series: Series) -> list[Comparison]:
    answer = plan(f"{series.question} {' '.join(series.figures)}", **series.settings or {})
    key = "modelled_us" if series.unit == US else "modelled_busbw"
    return [
        Comparison(fitted, f"{series.case}, {size[:-1]} {size[-1]}iB", series.unit, value, row[key])
        for (size, (value, fitted)), row in zip(
            series.figures.items(), answer["plans"], strict=True
        )
    ]


def section(title: str, comparisons: list[Comparison]) -> str:
    errors = [abs(each.error()) for each in comparisons]
    median, worst = statistics.median(errors), max(errors)
    head = f"| {title} | Published | Modelled | Error |\n| --- | --- | --- | --- |\n"
    foot = f"\n| **Median and largest error** | | | **{median:.0%}, {worst:.0%}** |"
    return head + "\n".join(each.row() for each in comparisons) + foot


def table() -> str:
    comparisons = [each for series in SERIES for each in compare(series)]
    return "\n\n".join(
        section(title, [each for each in comparisons if each.fitted == fitted])
        for title, fitted in [("Held out", HELD_OUT), ("Fitted", FIT)]
    )


if __name__ == "__main__":
    print(table())
