"""Times memchat on one store, through the API, the command line and the chat."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import mean, median

import pexpect

from benchmarks.scale.haystack import LAST_DAY, Haystack
from benchmarks.scale.stores import CHAT, copy_store
from benchmarks.scale.timing import (
    Metrics,
    measure_milliseconds,
    measure_searches,
    measure_writes,
    read_peak_megabytes,
    time_calls,
)
from memchat import Chat, MemChat
from memchat.pipeline import BATCH_SIZE_AFTER_LOADING

SAMPLE_COUNT = 20
MAX_PENDING_MESSAGES = BATCH_SIZE_AFTER_LOADING - 1
PROMPT = "\x1b[?2004h"  # each prompt turns bracketed paste on


def measure_recall(chat: Chat, haystack: Haystack) -> Metrics:
    questions = [(question.text, question.evidence) for question in haystack.questions]
    return measure_searches(
        lambda text: [memory.key for memory in chat.recall(text, at=LAST_DAY)], questions
    )


def measure_single_chat(path: Path, size: int, haystack: Haystack) -> Metrics:
    texts = [question.text for question in haystack.questions]
    keys = [str(message.key) for message in haystack.unstored]
    metrics = {"open, ms": measure_milliseconds(lambda: _open_store(path))}
    lengths = [len(message.text.split()) for message in haystack.generate_messages(0, size)]
    metrics |= {"words per message": mean(lengths), "bytes per message": path.stat().st_size / size}
    with MemChat(path) as bot:
        bot.warm_up()
        chat, speaker = bot.chat(CHAT), haystack.needles[0].speaker
        metrics |= measure_recall(chat, haystack)
        month = LAST_DAY - timedelta(days=30)
        calls = {
            "ask": lambda text: chat.ask(text, at=LAST_DAY),
            "recall by a speaker": lambda text: chat.recall(text, speaker=speaker),
            "recall in a month": lambda text: chat.recall(text, since=month),
            "history, the last 20": lambda _: list(chat.history(20)),
        }
        metrics |= {
            f"{name}, ms": median(time_calls(calls[name], texts[:SAMPLE_COUNT])) for name in calls
        }
        metrics["stats, ms"] = measure_milliseconds(chat.stats)
        metrics["speakers, ms"] = measure_milliseconds(chat.speakers)
        with Path(os.devnull).open("w", encoding="utf-8") as null_file:
            metrics["export, s"] = measure_milliseconds(lambda: bot.export(null_file)) / 1000
        metrics["check, s"] = measure_milliseconds(bot.check) / 1000
    started = time.perf_counter()
    with copy_store(path) as copy:
        metrics["backup, s"] = time.perf_counter() - started
        return metrics | _measure_writing(copy, haystack, keys) | _measure_terminal(copy, texts)


def measure_small_chats(path: Path, haystack: Haystack) -> Metrics:
    with copy_store(path) as copy:
        metrics = {"open, ms": measure_milliseconds(lambda: _open_store(copy))}
        with MemChat(copy) as bot:
            bot.warm_up()
            names, rng = bot.chats(), random.Random(0)
            texts = [question.text for question in haystack.questions]

            def choose_chat() -> Chat:
                return bot.chat(rng.choice(names))

            metrics["recall, ms"] = median(
                time_calls(lambda text: choose_chat().recall(text), texts)
            )
            metrics["ask, ms"] = median(
                time_calls(lambda text: choose_chat().ask(text), texts[:SAMPLE_COUNT])
            )
            metrics |= measure_writes(choose_chat().remember_many, haystack.unstored)
            metrics["chats, ms"] = measure_milliseconds(bot.chats)
        return metrics | _measure_terminal(copy, texts, names[0])


def _measure_writing(path: Path, haystack: Haystack, keys: Sequence[str]) -> Metrics:
    with MemChat(path) as bot:
        chat = bot.chat(CHAT)
        chat.recall("loading the encoder")
        metrics = measure_writes(chat.remember_many, haystack.unstored)
        chat.recall("indexing pending messages")
        edits = [
            [replace(message, text=f"{message.text}!")]
            for message in haystack.unstored[:SAMPLE_COUNT]
        ]
        metrics["edit, ms"] = median(time_calls(chat.remember_many, edits))
        metrics["forget, ms"] = median(
            time_calls(lambda key: chat.forget(key=key), keys[:SAMPLE_COUNT])
        )
        chat.recall("indexing pending messages")
        chat.remember_many(
            replace(message, key=None) for message in haystack.unstored[:MAX_PENDING_MESSAGES]
        )
        elapsed = measure_milliseconds(lambda: chat.recall(haystack.questions[0].text))
    return {f"recall after {MAX_PENDING_MESSAGES} writes, ms": elapsed} | metrics


def _measure_terminal(path: Path, texts: Sequence[str], chat: str = CHAT) -> Metrics:
    """Each command is a new process, which loads what it needs."""
    command = [sys.executable, "-m", "memchat", "--db", str(path), "--chat", chat]
    metrics = {}
    for name in ("recall", "ask", "remember"):
        elapsed = measure_milliseconds(partial(_run_command, *command, name, texts[0]))
        metrics[f"`memchat {name}`, s"] = elapsed / 1000
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    child = pexpect.spawn(command[0], command[1:], env=env, encoding="utf-8", timeout=600)
    child.delaybeforesend = None

    def send_line(text: str) -> None:
        child.send(text + "\r")
        child.expect_exact(PROMPT)

    metrics["the chat's first prompt, s"] = (
        measure_milliseconds(lambda: child.expect_exact(PROMPT)) / 1000
    )
    metrics["a question in the chat, ms"] = median(time_calls(send_line, texts[:SAMPLE_COUNT]))
    peak = read_peak_megabytes(child.pid)
    child.close()
    return metrics | {"the chat's peak memory, MB": peak}


def _run_command(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode > 1:  # 1 means only that nothing was found
        raise RuntimeError(result.stderr)


def _open_store(path: Path) -> None:
    with MemChat(path) as bot:
        list(bot.chat(CHAT).history(1))
