"""`memchat import`: its throughput, its peak memory, and the size of the store."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from benchmarks.scale.haystack import Haystack
from benchmarks.scale.timing import Metrics, read_peak_megabytes
from memchat import Message

MESSAGE_COUNTS = (2_000, 20_000)
FIXED_WORD_COUNT = 15
FIXED_LENGTH_MESSAGE_COUNT = 5_000


def measure_imports(haystack: Haystack) -> dict[str, Metrics]:
    metrics = {
        f"{count:,}": _measure_import(islice(haystack.generate_small_talk(), count))
        for count in MESSAGE_COUNTS
    }
    fixed_length = (
        message
        for message in haystack.generate_small_talk()
        if len(message.text.split()) == FIXED_WORD_COUNT
    )
    title = f"{FIXED_LENGTH_MESSAGE_COUNT:,} of {FIXED_WORD_COUNT} words"
    return metrics | {title: _measure_import(islice(fixed_length, FIXED_LENGTH_MESSAGE_COUNT))}


def _measure_import(messages: Iterable[Message]) -> Metrics:
    rows = [
        {"text": message.text, "speaker": message.speaker, "at": str(message.at)}
        for message in messages
    ]
    with tempfile.TemporaryDirectory() as directory:
        file, store = Path(directory, "talk.jsonl"), Path(directory, "store.db")
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        started = time.perf_counter()
        command = [sys.executable, "-m", "memchat", "import", file, "--db", store]
        child, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0.0
        while child.poll() is None:
            peak = max(peak, read_peak_megabytes(child.pid))
            time.sleep(0.05)
        if child.returncode:
            raise RuntimeError(f"the import ended with status {child.returncode}")
        return {
            "messages per second, start-up included": len(rows) / (time.perf_counter() - started),
            "peak memory, MB": peak,
            "bytes per message": store.stat().st_size / len(rows),
        }
