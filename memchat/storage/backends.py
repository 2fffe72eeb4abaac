"""Selects the storage back end. No other module outside `sqlite/` imports that package."""

from pathlib import Path

from memchat.storage.interface import Store
from memchat.storage.sqlite.store import SqliteStore


def open_store(path: Path) -> Store:
    """Creates the store if it is missing, and migrates an older format."""
    return SqliteStore(path)
