"""Times memchat and its peers by size: python -m benchmarks.scale --data DIR --peers PYTHON

Stores and finished results are cached in --keep, so the command resumes after an interrupt. Delete
a result's .json file to measure it again.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click
lazy from matplotlib.figure import Figure

from benchmarks.scale import stores
from benchmarks.scale.answers import evaluate_everyday_set, evaluate_scattered_stories
from benchmarks.scale.hashes import compare_hashes
from benchmarks.scale.haystack import read_haystack
from benchmarks.scale.importing import measure_imports
from benchmarks.scale.interfaces import measure_single_chat, measure_small_chats
from benchmarks.scale.peer_runs import Peers
from benchmarks.scale.peers import PEERS
from benchmarks.scale.reading import compare_with_generate
from benchmarks.scale.timing import Metrics

MAX_EVERYDAY_STORE_SIZE = 100_000

Systems = Mapping[str, Mapping[int, Metrics]]


def print_table(title: str, columns: Mapping[str, Metrics]) -> None:
    def format_cell(value: float | None) -> str:
        return "" if value is None else f"{value:,.{(value < 100) + (value < 1)}f}"

    rows = [[title, *columns], ["---"] * (1 + len(columns))]
    for name in {name: None for metrics in columns.values() for name in metrics}:
        rows.append([name, *(format_cell(metrics.get(name)) for metrics in columns.values())])
    click.echo("\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n")


def plot_results(systems: Systems, path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    latency, quality = figure.subplots(1, 2)
    for axes, metric in ((latency, "recall, ms"), (quality, "recall@10")):
        for name, by_size in systems.items():
            axes.plot_results(
                list(by_size), [metrics[metric] for metrics in by_size.values()], "o-", label=name
            )
        axes.set(xscale="log", xlabel="messages", ylabel=metric)
    latency.set_yscale("log")
    latency.legend()
    figure.savefig(path, dpi=90)


@click.command()
@click.option("--data", required=True, type=Path, help="With babi/, chitchat/ and locomo/.")
@click.option("--everyday", type=Path, help="The everyday set's directory.")
@click.option("--peers", help="The Python of an environment that has peers.txt installed.")
@click.option("--sizes", default="1000,10000,20000,100000,1000000", show_default=True)
@click.option("--peer-sizes", default="1000,20000,100000", show_default=True)
@click.option(
    "--chats", "chat_count", default=10_000, show_default=True, help="The number of small chats."
)
@click.option("--distinct", type=int, help="Repeat the small talk after this many messages.")
@click.option("--keep", "cache_directory", default="build/scale", type=Path, show_default=True)
def main(
    data: Path,
    everyday: Path | None,
    peers: str | None,
    sizes: str,
    peer_sizes: str,
    chat_count: int,
    distinct: int | None,
    cache_directory: Path,
) -> None:
    def load_or_measure(name: str, measure: Callable[..., Any], *arguments: object) -> Any:
        if not (file := cache_directory / f"{name}.json").exists():
            file.write_text(json.dumps(measure(*arguments)))
        return json.loads(file.read_text())

    cache_directory.mkdir(parents=True, exist_ok=True)
    haystack = read_haystack(data / "locomo/dev.json", data / "chitchat/dataset.json.gz", distinct)
    paths = stores.build_single_chat_stores(cache_directory, haystack, _parse_sizes(sizes))
    results = {
        size: load_or_measure(str(size), measure_single_chat, paths[size], size, haystack)
        for size in paths
    }
    small_chats_path = stores.build_small_chats_store(cache_directory, haystack, chat_count)
    small_chat_results = {
        f"{chat_count:,} chats": load_or_measure(
            small_chats_path.stem, measure_small_chats, small_chats_path, haystack
        )
    }
    print_table(
        "Messages", {f"{size:,}": metrics for size, metrics in results.items()} | small_chat_results
    )

    systems = {"memchat": results}
    if peers and (shared_sizes := [size for size in _parse_sizes(peer_sizes) if size in results]):
        peer_runner = Peers(peers, cache_directory / "peers")
        peer_runner.build_stores(haystack, shared_sizes)
        for name in PEERS:
            systems[name] = {
                n: load_or_measure(f"{name} {n}", peer_runner.measure_store, name, n)
                for n in shared_sizes
            }
        print_table("Peers", _merge_by_size(systems, shared_sizes))
    plot_results(systems, cache_directory / "scale.png")

    largest = max(paths)
    medium = max((size for size in paths if size <= MAX_EVERYDAY_STORE_SIZE), default=min(paths))
    print_table("Import", load_or_measure("import", measure_imports, haystack))
    for title, measure, size, source in (
        ("Index terms", compare_hashes, largest, haystack),
        ("Precision", compare_with_generate, medium, haystack),
        (
            "bAbI",
            partial(evaluate_scattered_stories, unstored=haystack.unstored),
            largest,
            data / "babi/en",
        ),
        ("Everyday", evaluate_everyday_set, medium, everyday),
    ):
        if source:
            print_table(
                f"{title}, {size:,}",
                load_or_measure(f"{title} {size}", measure, paths[size], source),
            )


def _parse_sizes(text: str) -> list[int]:
    return sorted(map(int, text.split(",")))


def _merge_by_size(systems: Systems, sizes: list[int]) -> dict[str, Metrics]:
    metric_names = systems["FTS5"][sizes[0]]
    return {
        name: {
            f"{size:,}: {metric}": by_size[size][metric]
            for size in sizes
            for metric in metric_names
        }
        for name, by_size in systems.items()
    }


if __name__ == "__main__":
    main()
