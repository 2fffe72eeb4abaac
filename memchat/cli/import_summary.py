"""Renders an import's report as text."""

from collections import Counter
from collections.abc import Iterator

from memchat.cli import render
from memchat.cli.render import escape_control_characters, pluralize
from memchat.importing.report import FileReport, ImportReport

MAX_LISTED_NAMES = 6
MAX_LISTED_FILES = 20
MAX_LISTED_MESSAGES = 20


def format_report(report: ImportReport) -> Iterator[str]:
    for file in report.files[:MAX_LISTED_FILES]:
        yield f"{escape_control_characters(file.file)} {render.style_dim(f'({file.format})')}"
        yield from (f"  {line}" for line in _format_file(file))
    if omitted_count := len(report.files[MAX_LISTED_FILES:]):
        yield f"And {pluralize(omitted_count, 'more file')}; --json lists them all."
    yield from map(escape_control_characters, report.notes)
    verb = "Dry run: would import" if report.dry_run else "Imported"
    counts = [f"{verb} {pluralize(report.imported, 'message')}"]
    counts += [f"{report.updated:,} edited"] if report.updated else []
    counts += [
        f"{report.already_there:,} already there",
        f"{sum(report.skipped.values()):,} skipped",
    ]
    yield ", ".join(counts) + "."


def _format_file(file: FileReport) -> Iterator[str]:
    rows = {
        "new": f"{file.imported:,}",
        "chats" if len(file.chats) > 1 else "chat": _format_counts(file.chats),
        "speakers": _format_counts(file.speakers),
        "dates": " to ".join(render.format_timestamp(at) for at in (file.first, file.last) if at),
        "skipped": ", ".join(f"{reason} ({count:,})" for reason, count in file.skipped.items()),
    }
    yield from render.format_table({name: value for name, value in rows.items() if value})
    yield from map(escape_control_characters, file.notes)
    yield from (f"  {render.format_memory(message)}" for message in file.preview)
    if file.held_back:
        yield "Held back as possibly forgotten:"
        listed = file.held_back[:MAX_LISTED_MESSAGES]
        yield from (f"  {render.format_memory(message)}" for message in listed)
    if omitted_count := len(file.held_back[MAX_LISTED_MESSAGES:]):
        yield f"  And {omitted_count:,} more; --json lists them all."


def _format_counts(counts: dict[str, int]) -> str:
    labels = [
        f"{name} ({count:,})" for name, count in Counter(counts).most_common(MAX_LISTED_NAMES)
    ]
    omitted_count = len(counts) - len(labels)
    return ", ".join(labels) + (f" and {omitted_count:,} more" if omitted_count else "")
