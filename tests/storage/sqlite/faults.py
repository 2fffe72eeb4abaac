"""Run by test_faults.py, in a process of its own: each scenario forks, and some never return."""

import os
import random
import resource
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from memchat import MemChat, MemChatError, pipeline
from memchat.networks.loading import load_network

NOBODY = 65534


def fork_child(run_worker, *arguments):
    if child := os.fork():
        return child
    status = 1
    try:
        run_worker(*arguments)
        status = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


def list_keys(db, chat="a"):
    with MemChat(db) as bot:
        assert bot.check() == []
        return [memory.key for memory in bot.chat(chat).history()]


def run_kills(directory):
    notes = directory / "notes.txt"
    notes.write_text("".join(f"Omar took parcel {n}.\n" for n in range(40)))
    with MemChat(directory / "warm.db") as bot:  # so that no child dies while Python imports
        bot.import_files(notes)

    def run_worker(db, number, write_fd):
        with MemChat(db) as bot:
            for turn in count():
                if (number + turn) % 4 == 2:
                    bot.import_files(notes, chat="imported")
                elif (number + turn) % 4 == 3:
                    bot.reindex()
                bot.chat("a").remember("Rosa went to the attic.", key=f"{number}-{turn}")
                os.write(write_fd, f"{number}-{turn}\n".encode())

    rng, acknowledged, total = random.Random(0), set(), 0
    for number in range(200):
        db = directory / f"{number // 5}.db"
        if is_new := number % 5 == 0:  # this child may die while it migrates
            acknowledged = set()
        read_fd, write_fd = os.pipe()
        child = fork_child(run_worker, db, number, write_fd)
        os.close(write_fd)
        time.sleep(rng.uniform(0, 0.02 if is_new else 0.1))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
        with os.fdopen(read_fd) as lines:
            acknowledged |= set(lines.read().split())
        assert acknowledged <= set(list_keys(db))
        total += len(acknowledged)
        if number % 5 == 4:
            with MemChat(db) as bot:
                bot.import_files(notes, chat="imported")
            assert len(list_keys(db, "imported")) == 40
    assert total > 0


def run_concurrent_writers(directory):
    db = directory / "shared.db"

    def run_thread(bot, name):
        chat = bot.chat("a")
        for turn in range(8):
            memory = chat.say(f"Omar took parcel{name}x{turn}.").memory
            assert chat.recall(f"parcel{name}x{turn}", k=1) == [memory]
            chat.remember("Rosa went to the attic.", key=f"shared {turn}")
            chat.ask("Where is Rosa?")

    def run_process(number):
        with MemChat(db) as bot, ThreadPoolExecutor() as threads:
            list(threads.map(run_thread, [bot] * 2, [f"{number}a", f"{number}b"]))

    assert [
        os.waitpid(child, 0)[1] for child in [fork_child(run_process, n) for n in range(8)]
    ] == [0] * 8
    assert len(list_keys(db)) == 16 * 8 + 8


def run_full_disk(directory):
    db, stored = directory / "full.db", []
    _, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with MemChat(db) as bot:
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, hard_limit))
        try:
            while True:
                stored.append(bot.chat("a").remember("word " * 2_000).key)
        except MemChatError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
        stored.append(bot.chat("a").remember("there is room again").key)
    assert len(stored) > 1 and set(stored) <= set(list_keys(db))


def run_read_only(directory):
    db = directory / "read-only.db"
    with MemChat(db) as bot:
        bot.chat("a").remember("kept", key="kept")

    def attempt_write():
        if os.geteuid() == 0:  # whom no permission stops
            os.setuid(NOBODY)
        try:
            with MemChat(db) as bot:
                bot.chat("a").remember("refused")
        except MemChatError as error:
            print(error, flush=True)

    directory.chmod(0o777)
    db.chmod(0o444)
    os.waitpid(fork_child(attempt_write), 0)
    db.chmod(0o600)
    assert list_keys(db) == ["kept"]


if __name__ == "__main__":
    scenario, model, directory = sys.argv[1:]
    network = load_network(Path(model))
    pipeline.load_network = lambda _: network  # once, and not in every child
    globals()[scenario](Path(directory))
