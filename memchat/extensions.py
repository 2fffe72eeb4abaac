"""Adapters and import formats are found through entry points, the built-in ones included."""

from importlib.metadata import EntryPoint, entry_points

from memchat.errors import MemChatError

ADAPTERS = "memchat.adapters"
FORMATS = "memchat.formats"


class BrokenExtension(MemChatError):
    pass


class MissingExtra(BrokenExtension, ImportError):
    """Its message is the command that installs what is missing."""


def find_entry_points(group: str) -> dict[str, EntryPoint]:
    """By name. If two packages register one name, memchat's entry takes precedence."""
    entries = sorted(
        entry_points(group=group),
        key=lambda entry: (entry.name, get_package_name(entry) == "memchat"),
    )
    return {entry.name: entry for entry in entries}


def get_package_name(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def load_entry_point(entry: EntryPoint) -> object:
    try:
        return entry.load()
    except MissingExtra:
        raise
    except (Exception, SystemExit) as error:  # another package's code can fail in any way
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise BrokenExtension(f"the plugin {entry.name!r} does not load ({cause})") from error
