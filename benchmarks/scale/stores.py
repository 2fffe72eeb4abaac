"""Builds the benchmark's stores through the public API. A repeated message is encoded once."""

import pickle
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, cast

from tqdm import tqdm

from benchmarks.scale.haystack import Haystack
from memchat import MemChat, Memory
from memchat.input.slot import Slot
from memchat.networks.interface import Network
from memchat.networks.loading import load_network

CHAT = "haystack"
MESSAGES_PER_SMALL_CHAT = 20


def build_single_chat_stores(
    directory: Path, haystack: Haystack, sizes: Sequence[int]
) -> dict[int, Path]:
    """Each store extends a copy of the previous one. Building resumes after an interrupt."""
    paths: dict[int, Path] = {}
    for size in sizes:
        path = directory / f"{size}.db"
        if paths and not path.exists():
            shutil.copyfile(paths[max(paths)], path.with_suffix(".partial")).rename(path)
        with _open_caching_bot(path) as bot:
            chat = bot.chat(CHAT, timezone="UTC")
            stored_count = chat.stats().messages
            messages = haystack.generate_messages(stored_count, size)
            chat.remember_many(
                iter(tqdm(messages, path.name, size, initial=stored_count, disable=None))
            )
        paths[size] = path
    return paths


def build_small_chats_store(directory: Path, haystack: Haystack, chat_count: int) -> Path:
    path, messages = directory / f"{chat_count} chats.db", haystack.generate_small_talk()
    with _open_caching_bot(path) as bot:
        for index in tqdm(range(len(bot.chats()), chat_count), path.name, disable=None):
            bot.chat(str(index), timezone="UTC").remember_many(
                islice(messages, MESSAGES_PER_SMALL_CHAT)
            )
    return path


@contextmanager
def copy_store(path: Path) -> Iterator[Path]:
    """Yields a temporary copy, for a measurement that writes."""
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        with MemChat(path) as bot:
            bot.backup(Path(directory, "copy.db"))
        yield Path(directory, "copy.db")


@contextmanager
def _open_caching_bot(path: Path) -> Iterator[MemChat]:
    with closing(sqlite3.connect(path.with_name("encoded.db"))) as cache:
        network = cast(Network[Any], _CachingNetwork(load_network(None), cache))
        with MemChat(path, network=network) as bot:
            yield bot


class _CachingNetwork:
    """Delegates to `network`, and caches the results of `encode` by speaker and text."""

    def __init__(self, network: Network[Any], cache: sqlite3.Connection) -> None:
        self._network, self._cache = network, cache
        cache.execute("CREATE TABLE IF NOT EXISTS slots (name TEXT PRIMARY KEY, pickled BLOB)")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    def encode(self, memories: Sequence[Memory]) -> list[list[Slot]]:
        network, cache = self._network, self._cache
        keys = [repr((network.encoder_name, memory.speaker, memory.text)) for memory in memories]
        query = "SELECT name, pickled FROM slots WHERE name = ?"
        rows = dict(row for key in keys for row in cache.execute(query, [key]))
        misses = {
            key: memory for key, memory in zip(keys, memories, strict=True) if key not in rows
        }
        encoded = map(pickle.dumps, network.encode(list(misses.values())))
        new_rows = dict(zip(misses, encoded, strict=True))
        with cache:
            cache.executemany("INSERT OR IGNORE INTO slots VALUES (?, ?)", new_rows.items())
        rows |= new_rows
        return [pickle.loads(rows[key]) for key in keys]
