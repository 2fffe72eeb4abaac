"""`memchat import` and `memchat export`."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO, Any

import click
lazy from tqdm import tqdm

from memchat import exporting
from memchat.bot import MemChat
from memchat.cli import import_summary, render
from memchat.cli.options import Settings, combine_decorators, with_settings
from memchat.errors import InputError
from memchat.formats.date_order import DATE_ORDERS
from memchat.importing.report import Progress

import_options = combine_decorators(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path),
    click.option("--format", metavar="NAME", help="See 'memchat plugins'. [default: detected]"),
    click.option("--me", metavar="NAME", help='Which speaker "I" is in later questions.'),
    click.option("--split", is_flag=True, help="Create one chat per conversation."),
    click.option("--date-order", type=click.Choice(list(DATE_ORDERS)), help="For ambiguous dates."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="[default: utf-8]"),
    click.option("--restore-forgotten", is_flag=True, help="Also import forgotten messages."),
    click.option("--dry-run", is_flag=True, help="Show what would be imported, and store nothing."),
)


@click.command("import")
@import_options
@with_settings
def import_(settings: Settings, files: tuple[Path, ...], **options: Any) -> None:
    """Import chat exports, CSV or notes. FILE may be a .zip, a directory or '-'.

    --timezone is for times that name no zone, and --speaker for messages that name no speaker.
    Importing again adds only what is new.
    """
    context = click.get_current_context()
    paths = [
        context.with_resource(_save_standard_input()) if str(path) == "-" else path
        for path in files
    ]
    options |= {
        "chat": settings.named_chat,
        "timezone": settings.timezone,
        "speaker": settings.speaker,
    }
    render.print_lines(run_import(settings.open_store(), paths, settings.as_json, **options))


def run_import(bot: MemChat, files: list[Path], as_json: bool, **options: Any) -> list[str]:
    paths = [path for pattern in files for path in _expand_wildcards(pattern)]
    bar = _ProgressBar()
    try:
        report = bot.import_files(*paths, progress=bar.show_progress, **options)
    except KeyboardInterrupt:
        bar.close()
        render.print_lines(["Interrupted. Run the same import again to resume."], err=True)
        raise
    finally:
        bar.close()
    return [render.to_json(report)] if as_json else list(import_summary.format_report(report))


@click.command()
@click.option("--format", type=click.Choice(exporting.FORMATS), help="[default: jsonl]")
@click.option("-o", "--output", type=Path, metavar="FILE", help="[default: standard output]")
@with_settings
def export(settings: Settings, format: str | None, output: Path | None) -> None:
    """Write every chat, or the one that --chat names, as JSON Lines or CSV."""
    bot = settings.open_store()
    if settings.named_chat is not None and settings.named_chat not in bot.chats():
        raise InputError(f"chat {settings.chat!r} has no messages; 'memchat chats' lists them")
    format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    if output is None:
        assert isinstance(sys.stdout, TextIOWrapper)
        if format == "csv" and sys.stdout.isatty():  # CSV cannot escape control characters
            raise InputError("CSV is for a file; add --output FILE.csv")
        sys.stdout.reconfigure(encoding="utf-8", newline="")
        bot.export(sys.stdout, settings.named_chat, format)
        return
    if output.resolve() in {
        Path(f"{bot.path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm")
    }:
        raise InputError(f"{output} is the store itself")
    with _write_atomically(output) as file:
        count = bot.export(file, settings.named_chat, format)
    name = render.escape_control_characters(str(output))
    line = f"Wrote {render.pluralize(count, 'message')} to {name}."
    render.print_lines([render.to_json({"exported": count}) if settings.as_json else line])


COMMANDS = [import_, export]


class _ProgressBar:
    def __init__(self) -> None:
        self._stage = ""
        self._bar: tqdm[Any] | None = None

    def show_progress(self, progress: Progress) -> None:
        if self._bar is None or progress.stage != self._stage:
            self.close()
            self._stage = progress.stage
            self._bar = tqdm(
                desc=progress.stage.capitalize(),
                initial=progress.done,
                total=progress.total,
                unit=" messages" if progress.stage == "importing" else "B",
                unit_scale=True,
                bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}{unit}, {remaining} left",
                leave=False,
                disable=None,  # on a terminal only
            )
        self._bar.update(progress.done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _expand_wildcards(path: Path) -> list[Path]:
    """Windows shells pass `*` and `?` on to the program, and no file name there can hold them."""
    if sys.platform != "win32" or not {"*", "?"} & set(path.name):
        return [path]
    pattern = path.name.replace("[", "[[]")
    return sorted(path.parent.expanduser().glob(pattern)) or [path]


@contextmanager
def _save_standard_input() -> Iterator[Path]:
    """An import reads its file more than once, which a pipe does not allow."""
    with TemporaryDirectory() as directory:
        # A document is named by its directory and its file, so both are the same in every import.
        path = Path(directory, "memchat", "stdin")
        path.parent.mkdir()
        with path.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield path


@contextmanager
def _write_atomically(path: Path) -> Iterator[IO[str]]:
    """The file is owner-only, like the store, and a failure leaves an existing one intact."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    if not (path := path.resolve()).parent.is_dir():
        raise InputError(f"the directory {path.parent} does not exist")
    with NamedTemporaryFile(
        "w", encoding="utf-8", newline="", dir=path.parent, delete=False
    ) as file:
        try:
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
