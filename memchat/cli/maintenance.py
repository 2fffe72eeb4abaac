"""`memchat check`, `memchat reindex` and `memchat backup`. Each applies to the whole store."""

from pathlib import Path

import click

from memchat.bot import MemChat, get_default_path
from memchat.cli import render
from memchat.cli.options import NOT_FOUND, Settings, with_settings
from memchat.errors import MemChatError


@click.command()
@with_settings
def check(settings: Settings) -> int:
    """Check the store's integrity. Changes nothing."""
    problems = _open_existing_store(settings).check()
    if not problems:
        advice = "The store is consistent."
    elif all(problem.rebuildable for problem in problems):
        advice = "No message is corrupted. 'memchat reindex' repairs the index."
    else:
        advice = "Restore a backup, or save the readable messages with 'memchat export'."
    lines = [
        *(render.escape_control_characters(problem.description) for problem in problems),
        advice,
    ]
    render.print_lines([render.to_json(problems)] if settings.as_json else lines)
    return NOT_FOUND if problems else 0


@click.command()
@with_settings
def reindex(settings: Settings) -> None:
    """Rebuild the search index from the messages."""
    count = _open_existing_store(settings).reindex()
    line = f"Indexed {render.pluralize(count, 'message')}."
    render.print_lines([render.to_json({"indexed": count}) if settings.as_json else line])


@click.command()
@click.argument("file", type=Path)
@with_settings
def backup(settings: Settings, file: Path) -> None:
    """Copy the store to a new FILE, even while it is in use."""
    _open_existing_store(settings).backup(file)
    line = f"Copied to {render.escape_control_characters(str(file))}."
    render.print_lines([render.to_json({"file": str(file)}) if settings.as_json else line])


def _open_existing_store(settings: Settings) -> MemChat:
    """Otherwise a mistyped path would create an empty store, which passes every check."""
    path = Path(settings.db or get_default_path()).expanduser()
    if not path.exists():
        raise MemChatError(f"there is no store at {path}")
    return settings.open_store()


COMMANDS = [check, reindex, backup]
