"""`memchat data`."""

from pathlib import Path

import click

from memchat.cli import render
from memchat.cli.options import Settings, with_json
lazy from memchat.research.datasets.download import fetch_data_set, get_data_sets


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--to",
    default="data",
    show_default=True,
    type=Path,
    metavar="DIR",
    help="The output directory.",
)
@with_json
def data(settings: Settings, names: tuple[str, ...], to: Path) -> None:
    """Download public data sets: babi, ptb, locomo, or all three if none is named."""
    reports: list[dict[str, str]] = []
    for data_set in get_data_sets(names):
        directory = to.expanduser() / data_set.name
        report = {
            "name": data_set.name,
            "authors": data_set.authors,
            "licence": data_set.licence,
            "folder": str(directory),
            "status": fetch_data_set(data_set, directory),
        }
        if not settings.as_json:  # immediately, since a later set may fail
            render.print_lines([*([""] if reports else []), *render.format_table(report)])
        reports.append(report)
    if settings.as_json:
        render.print_lines([render.to_json(reports)])
