"""The caller's options for one import."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The keywords of `MemChat.import_files`."""

    chat: str | None
    format: str | None
    timezone: str | None
    me: str | None
    speaker: str | None  # of messages that name none
    split: bool
    date_order: str | None
    encoding: str
    restore_forgotten: bool
    dry_run: bool
