"""The inverted index of one chat and encoder: a hash table from terms to slot ids, in blocks.

No term or posting is in a SQL key, where it could outlive its message (see blocks.py). Terms are
hashed to shards. Every shard has a block, empty or not, so that none reveals a term's hash. A
shard contains its terms' recent postings; older ones move to runs, which have their own blocks.
"""

import json
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from memchat.storage.records import Ids, Postings
from memchat.storage.sqlite.blocks import (
    IN_LIST,
    Block,
    BlockHeap,
    CorruptIndexError,
    decode_index_block,
)

POSTING_TYPE = np.dtype("<u4")
ENTRY_TYPE = np.dtype("<i8")  # a recent posting: term << 32 | slot id
MAX_RECENT_POSTINGS = 64  # per term
TARGET_RUN_LENGTH = 768  # a shorter run is extended
SHARD_GROWTH_FACTOR = 1.5
_RUN_COUNT = struct.Struct("<I")
_RUN = struct.Struct("<iIIq")  # the term, then a Run

Entries = NDArray[np.int64]


class Run(NamedTuple):
    first_slot_id: int
    length: int
    block_id: int


def compute_shard_count(slot_count: int) -> int:
    """A power of two that keeps a shard near 1 KB, as the vocabulary grows sublinearly."""
    return 1 << max(1, min(slot_count // 4, int(12 * slot_count**0.5))).bit_length() - 1


def create_entries(terms_by_slot_id: Mapping[int, Ids]) -> Entries:
    parts = [terms.astype(np.int64) << 32 | id_ for id_, terms in terms_by_slot_id.items()]
    return np.concatenate([np.empty(0, ENTRY_TYPE), *parts])


class PostingsTable:
    """Caches the shards that it reads, so it must be the transaction's only writer of them."""

    def __init__(self, db: Database, index_id: int | None, shard_count: int) -> None:
        self._connection, self._index_id = db.conn, index_id
        self.shard_count = shard_count
        self._heap = BlockHeap(db, "index_blocks")
        self._shard_blocks: dict[int, Block] = {}
        self._entries: Entries = np.empty(0, ENTRY_TYPE)  # sorted
        self._runs: dict[int, list[Run]] = {}  # by term, ascending

    def count_postings(self, terms: Iterable[int]) -> dict[int, int]:
        counts = {
            term: stop - start + sum(run.length for run in self._runs.get(term, ()))
            for term, start, stop in self._locate_terms(list(terms))
        }
        return {term: count for term, count in counts.items() if count}

    def read_postings(self, limits: Mapping[int, int]) -> list[Postings]:
        plans = []
        for term, start, stop in self._locate_terms(list(limits)):
            runs, missing = self._runs.get(term, []), limits[term] - (stop - start)
            first_run = len(runs)
            while missing > 0 and first_run:
                first_run -= 1
                missing -= runs[first_run].length
            plans.append((runs[first_run:], self._entries[start:stop], limits[term]))
        loaded = self._read_runs([run for runs, _, _ in plans for run in runs])
        results = []
        for runs, entries, limit in plans:
            parts = [*(loaded[run][1] for run in runs), entries.astype(POSTING_TYPE)]
            postings = np.concatenate(parts)
            results.append(postings[max(0, len(postings) - limit) :])
        return results

    def add_entries(self, entries: Entries, slot_count: int) -> None:
        """The slot ids must be greater than any stored. `slot_count` is the new index size."""
        terms = np.unique(entries >> 32).tolist()
        shards: Collection[int]
        if (shard_count := compute_shard_count(slot_count)) > self.shard_count:
            self._load_shards(range(self.shard_count))
            self.shard_count, shards = shard_count, range(shard_count)
            self._create_shards()
        else:
            shards = self._get_shards(terms)
            self._load_shards(shards)
        self._entries = np.sort(np.concatenate([self._entries, entries]))
        self._move_entries_to_runs(terms)
        self._save_shards(shards)

    def remove_entries(self, entries: Entries) -> None:
        shards = self._get_shards((entries >> 32).tolist())
        self._load_shards(shards)
        slot_ids_by_run: dict[tuple[int, Run], list[int]] = defaultdict(list)
        for entry in entries[~np.isin(entries, self._entries)].tolist():
            term, slot_id = divmod(entry, 2**32)
            runs = self._runs.get(term, [])
            if position := bisect_right(runs, slot_id, key=lambda run: run.first_slot_id):
                slot_ids_by_run[term, runs[position - 1]].append(slot_id)
        self._entries = self._entries[~np.isin(self._entries, entries)]
        loaded = self._read_runs([run for _, run in slot_ids_by_run])
        for (term, run), slot_ids in slot_ids_by_run.items():
            (block, postings), runs = loaded[run], self._runs[term]
            remaining = postings[~np.isin(postings, slot_ids)]
            if len(remaining):
                runs[runs.index(run)] = self._write_run(remaining, block)
            else:
                runs.remove(run)
                self._heap.free_blocks([run.block_id])
        self._save_shards(shards)

    def list_terms(self) -> list[int]:
        self._load_shards(range(self.shard_count))
        return sorted({*np.unique(self._entries >> 32).tolist(), *self._runs})

    def drop_postings(self) -> None:
        self._load_shards(range(self.shard_count))
        self._heap.free_blocks(run.block_id for runs in self._runs.values() for run in runs)
        self._heap.free_blocks(block.id for block in self._shard_blocks.values())
        self._connection.execute("DELETE FROM shards WHERE index_id = ?", [self._index_id])

    def _get_shards(self, terms: Iterable[int]) -> set[int]:
        return {term % self.shard_count for term in terms} if self.shard_count else set()

    def _locate_terms(self, terms: list[int]) -> Iterator[tuple[int, int, int]]:
        """Each term, with the range of its entries."""
        self._load_shards(self._get_shards(terms))
        lowest = np.array(terms, np.int64) << 32
        starts = self._entries.searchsorted(lowest).tolist()
        stops = self._entries.searchsorted(lowest | 2**32 - 1, "right").tolist()
        return zip(terms, starts, stops, strict=True)

    def _move_entries_to_runs(self, terms: list[int]) -> None:
        is_recent = np.ones(len(self._entries), bool)
        for term, start, stop in self._locate_terms(terms):
            if stop - start >= MAX_RECENT_POSTINGS:
                is_recent[start:stop] = False
                postings, block = self._entries[start:stop].astype(POSTING_TYPE), None
                runs = self._runs.setdefault(term, [])
                if runs and runs[-1].length < TARGET_RUN_LENGTH:
                    ((block, earlier),) = self._read_runs([runs.pop()]).values()
                    postings = np.concatenate([earlier, postings])
                runs.append(self._write_run(postings, block))
        self._entries = self._entries[is_recent]

    def _read_runs(self, runs: list[Run]) -> dict[Run, tuple[Block, Postings]]:
        blocks = self._heap.read_blocks(run.block_id for run in runs) if runs else {}
        loaded = {}
        for run in runs:
            postings = np.frombuffer(decode_index_block(blocks.get(run.block_id)), POSTING_TYPE)
            loaded[run] = Block(run.block_id, len(blocks[run.block_id])), postings
        return loaded

    def _write_run(self, postings: Postings, block: Block | None) -> Run:
        value = postings.astype(POSTING_TYPE).tobytes()
        block = (
            self._heap.replace_block(block, value) if block else self._heap.allocate_block(value)
        )
        return Run(int(postings[0]), len(postings), block.id)

    def _create_shards(self) -> None:
        """New shards get their blocks when they are saved."""
        for shard in range(self.shard_count):
            self._shard_blocks.setdefault(shard, Block(0, 0))

    def _load_shards(self, shards: Iterable[int]) -> None:
        missing = [shard for shard in shards if shard not in self._shard_blocks]
        if not missing:
            return
        rows = self._connection.execute(
            "SELECT shard, block, data FROM shards CROSS JOIN index_blocks ON id = block"
            f" WHERE index_id = ? AND shard {IN_LIST}",
            [self._index_id, json.dumps(missing)],
        ).fetchall()
        if len(rows) != len(missing):
            raise CorruptIndexError
        parts = []
        for shard, block_id, data in rows:
            value = decode_index_block(data)
            self._shard_blocks[shard] = Block(block_id, len(data))
            runs_end = _RUN_COUNT.size + _RUN.size * _RUN_COUNT.unpack_from(value)[0]
            for term, *run in _RUN.iter_unpack(value[_RUN_COUNT.size : runs_end]):
                self._runs.setdefault(term, []).append(Run(*run))
            parts.append(value[runs_end:])
        entries = np.frombuffer(b"".join(parts), ENTRY_TYPE)
        self._entries = np.sort(np.concatenate([self._entries, entries]))

    def _save_shards(self, shards: Iterable[int]) -> None:
        runs_by_shard: dict[int, list[bytes]] = defaultdict(list)
        for term, runs in self._runs.items():
            runs_by_shard[term % self.shard_count] += [_RUN.pack(term, *run) for run in runs]
        entry_shards = (self._entries >> 32) % self.shard_count
        order = entry_shards.argsort(kind="stable")
        entries = self._entries[order].astype(ENTRY_TYPE)
        bounds = list(pairwise(entry_shards[order].searchsorted(range(self.shard_count + 1))))
        for shard in sorted(shards):
            packed_runs, old_block = runs_by_shard[shard], self._shard_blocks[shard]
            recent = entries[slice(*bounds[shard])].tobytes()
            value = b"".join([_RUN_COUNT.pack(len(packed_runs)), *packed_runs, recent])
            block = self._heap.replace_block(old_block, value, SHARD_GROWTH_FACTOR)
            if block != old_block:
                self._shard_blocks[shard] = block
                self._connection.execute(
                    "INSERT OR REPLACE INTO shards (index_id, shard, block) VALUES (?, ?, ?)",
                    [self._index_id, shard, block.id],
                )
