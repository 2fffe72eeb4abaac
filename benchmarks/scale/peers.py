"""Runs in the peers' own environment: fill NAME DIR START SIZE, or measure NAME DIR SIZE"""

import json
import os
import re
import shelve
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.scale.timing import Metrics, measure_searches, measure_writes

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZE = 512

Rows = Sequence[tuple[str, str]]  # keys and texts
EmbeddingCache = MutableMapping[str, Any]


class Fts5:
    def __init__(self, directory: Path) -> None:
        self._db = sqlite3.connect(directory / "fts.db")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS m USING fts5(key UNINDEXED, text, tokenize=porter)"
        )

    def add_cached_rows(self, rows: Rows, cache: EmbeddingCache) -> None:
        self.add(rows)

    def add(self, rows: Rows) -> None:
        with self._db:
            self._db.executemany("INSERT INTO m VALUES (?, ?)", rows)

    def search(self, text: str) -> list[str]:
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", text))
        rows = self._db.execute("SELECT key FROM m WHERE m MATCH ? ORDER BY rank LIMIT 10", [query])
        return [key for (key,) in rows]


class Chroma:
    def __init__(self, directory: Path) -> None:
        import chromadb
        from chromadb.utils.embedding_functions import SentenceTransformerEmbeddingFunction

        client = chromadb.PersistentClient(directory, chromadb.Settings(anonymized_telemetry=False))
        self._embed = SentenceTransformerEmbeddingFunction(MODEL)
        self._collection = client.get_or_create_collection("all", embedding_function=self._embed)

    def add_cached_rows(self, rows: Rows, cache: EmbeddingCache) -> None:
        keys, texts = map(list, zip(*rows, strict=True))
        self._collection.add(keys, _get_embeddings(rows, cache, self._embed), documents=texts)

    def add(self, rows: Rows) -> None:
        self._collection.add([key for key, _ in rows], documents=[text for _, text in rows])

    def search(self, text: str) -> list[str]:
        return list(self._collection.query(query_texts=[text], n_results=10)["ids"][0])


class Mem0:
    def __init__(self, directory: Path) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(directory))
        from mem0 import Memory

        vectors = {"path": str(directory / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
        unused_llm = {"api_key": "none", "openai_base_url": "http://127.0.0.1:9"}
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": vectors},
                "llm": {"provider": "openai", "config": unused_llm},
                "history_db_path": str(directory / "history.db"),
            }
        )

    def add_cached_rows(self, rows: Rows, cache: EmbeddingCache) -> None:
        model = self._memory.embedding_model
        vectors = _get_embeddings(rows, cache, model.embed_batch)
        with patch.object(
            model, "embed", side_effect=[list(map(float, vector)) for vector in vectors]
        ):
            self.add(rows)

    def add(self, rows: Rows) -> None:
        for key, text in rows:
            self._memory.add(text, user_id="one", metadata={"key": key}, infer=False)

    def search(self, text: str) -> list[str]:
        response = self._memory.search(text, filters={"user_id": "one"}, top_k=10)
        return [result["metadata"]["key"] for result in response["results"]]


PEERS: dict[str, type[Fts5 | Chroma | Mem0]] = {"FTS5": Fts5, "Chroma": Chroma, "mem0": Mem0}


def build_store(name: str, directory: Path, start: int, size: int) -> None:
    """Extends a copy of the store that has `start` messages. This is not timed."""
    partial_directory = directory / f"{name} partial"
    shutil.rmtree(partial_directory, ignore_errors=True)
    if start:
        shutil.copytree(directory / f"{name} {start}", partial_directory)
    partial_directory.mkdir(exist_ok=True)
    peer, rows = PEERS[name](partial_directory), _read_job(directory)["messages"][start:size]
    with shelve.open(str(directory / "embedded")) as cache:
        for first in range(0, len(rows), BATCH_SIZE):
            peer.add_cached_rows(rows[first : first + BATCH_SIZE], cache)


def measure_store(name: str, directory: Path, size: int) -> Metrics:
    with tempfile.TemporaryDirectory(dir=directory) as copy:
        shutil.copytree(directory / f"{name} {size}", copy, dirs_exist_ok=True)
        peer, job = PEERS[name](Path(copy)), _read_job(directory)
        return measure_searches(peer.search, job["questions"]) | measure_writes(
            peer.add, job["unstored"]
        )


def _get_embeddings(
    rows: Rows, cache: EmbeddingCache, embed: Callable[[list[str]], Any]
) -> list[Any]:
    """Both peers use one model, so they share a cache of its embeddings."""
    if uncached_texts := list({text for _, text in rows if text not in cache}):
        cache.update(zip(uncached_texts, embed(uncached_texts), strict=True))
    return [cache[text] for _, text in rows]


def _read_job(directory: Path) -> Any:
    return json.loads((directory / "job.json").read_bytes())


if __name__ == "__main__":
    step, name, directory, *numbers = sys.argv[1:]
    if step == "fill":
        build_store(name, Path(directory), *map(int, numbers))
    else:
        print(json.dumps(measure_store(name, Path(directory), *map(int, numbers))))
