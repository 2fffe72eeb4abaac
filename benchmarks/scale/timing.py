"""Timers. The peers' environment imports this too, so it needs only the standard library."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean, median, quantiles

Metrics = dict[str, float]
SINGLE_WRITE_COUNT = 96  # whole batches of memchat's, so that the mean includes all their encoding


def measure_milliseconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return 1000 * (time.perf_counter() - started)


def time_calls[Item](function: Callable[[Item], object], items: Iterable[Item]) -> list[float]:
    return [measure_milliseconds(lambda: function(item)) for item in items]  # noqa: B023


def read_peak_megabytes(process_id: int) -> float:
    """Returns 0 after the process has exited. getrusage would count its parent's memory too."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure_searches(
    search: Callable[[str], Iterable[str]], questions: Sequence[tuple[str, Iterable[str]]]
) -> Metrics:
    """`search` returns the keys of its top ten. Each question is asked once."""
    search("warming up")
    found: list[Iterable[str]] = []
    times = time_calls(lambda question: found.append(search(question[0])), questions)
    expected = [set(evidence) for _, evidence in questions]
    recalls = [
        len(evidence.intersection(keys)) / len(evidence)
        for evidence, keys in zip(expected, found, strict=True)
    ]
    return {
        "recall, ms": median(times),
        "recall p95, ms": quantiles(times, n=20, method="inclusive")[-1],
        "recall@10": 100 * mean(recalls),
    }


def measure_writes[Item](
    add: Callable[[Sequence[Item]], object], unstored: Sequence[Item]
) -> Metrics:
    single_writes, bulk_writes = unstored[:SINGLE_WRITE_COUNT], unstored[SINGLE_WRITE_COUNT:]
    return {
        "remember, mean ms": mean(time_calls(lambda item: add([item]), single_writes)),
        "bulk, messages per second": 1000
        * len(bulk_writes)
        / measure_milliseconds(lambda: add(bulk_writes)),
    }
