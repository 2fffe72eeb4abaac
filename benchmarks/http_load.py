"""Loads `memchat serve` with many clients, and compares it with the library on the same requests.

    python benchmarks/http_load.py

Every chat starts with one message. Of the requests, three in four are statements. The library
runs them in a plain loop and then on threads, and its higher throughput is the baseline. The exit
code is 1 if a request fails, a message is lost or stored in another chat, or the ratio is < 80%.
"""

import asyncio
import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import aiohttp
import click

from memchat import MemChat
from memchat.plugin.bridge import DEFAULT_WORKERS
from memchat.research.datasets.simulator import PEOPLE, PLACES

MIN_THROUGHPUT_RATIO = 0.8
TOKEN = secrets.token_urlsafe()


class Request(NamedTuple):
    chat: str
    text: str
    key: str  # starts with the chat's name, so that a message shows where it belongs


@dataclass
class LoadResult:
    sent: list[Request] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    error_count: int = 0
    misrouted_count: int = 0
    seconds: float = 0.0


def create_request(chat: int, turn: int) -> Request:
    person, location = PEOPLE[chat % len(PEOPLE)], PLACES[(chat + turn) % len(PLACES)]
    is_question = turn > 0 and (chat + turn) % 4 == 0
    text = f"Where is {person}?" if is_question else f"{person} went to the {location}."
    return Request(f"chat {chat}", text, f"chat {chat}/{turn}")


def generate_requests(client: int, clients: int, chats: int, deadline: float) -> Iterator[Request]:
    """Each client cycles through its own range of chats, so their message order is known."""
    for turn in itertools.count(1):
        for chat in range(client * chats // clients, (client + 1) * chats // clients):
            if time.monotonic() > deadline:
                return
            yield create_request(chat, turn)


def seed_store(store: Path, model: Path | None, chats: int) -> list[Request]:
    seed_requests = [create_request(chat, 0) for chat in range(chats)]
    with MemChat(store, model) as bot:
        bot.warm_up()
        for request in seed_requests:
            bot.chat(request.chat).remember(request.text, key=request.key)
        bot.chat(seed_requests[0].chat).ask("Where is everyone?")
    return seed_requests


def measure_library_throughput(
    store: Path, model: Path | None, threads: int, chats: int, seconds: float
) -> float:
    with MemChat(store, model) as bot, ThreadPoolExecutor(threads) as pool:
        bot.warm_up()
        start = time.monotonic()

        def run_worker(thread: int) -> int:
            requests = generate_requests(thread, threads, chats, start + seconds)
            return sum(
                1
                for request in requests
                if bot.chat(request.chat).say(request.text, key=request.key)
            )

        return sum(pool.map(run_worker, range(threads))) / (time.monotonic() - start)


@contextmanager
def run_server(store: Path, model: Path | None) -> Iterator[str]:
    command = [sys.executable, "-m", "memchat", "serve", "--port", "0", "--db", str(store)]
    command += ["--model", str(model)] if model else []
    environment = os.environ | {"MEMCHAT_HTTP_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        with ThreadPoolExecutor(1) as pool:
            try:
                for line in process.stderr:
                    if match := re.search(r"serving on (\S+)", line):
                        pool.submit(shutil.copyfileobj, process.stderr, sys.stderr)
                        yield match[1]
                        return
                    click.echo(line, err=True, nl=False)
                raise click.ClickException("the server did not start")
            finally:
                process.terminate()


async def generate_load(url: str, clients: int, chats: int, seconds: float) -> LoadResult:
    result = LoadResult()
    headers = {"Authorization": f"Bearer {TOKEN}"}

    async def send_request(session: aiohttp.ClientSession, request: Request) -> None:
        start_time = time.monotonic()
        result.sent.append(request)
        try:
            async with session.post("/v1/say", json=request._asdict()) as response:
                reply: dict[str, Any] = await response.json()
        except aiohttp.ClientError, TimeoutError:
            result.error_count += 1
            return
        result.latencies.append(time.monotonic() - start_time)
        keys = [memory["key"] for memory in reply["evidence"] + reply["nearest"]]
        foreign = any(not key.startswith(f"{request.chat}/") for key in keys)
        result.misrouted_count += foreign or reply["memory"]["key"] != request.key

    async def run_client(number: int) -> None:
        async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as session:
            for request in generate_requests(number, clients, chats, start + seconds):
                await send_request(session, request)

    start = time.monotonic()
    await asyncio.gather(*map(run_client, range(clients)))
    result.seconds = time.monotonic() - start
    return result


def count_mismatched_chats(store: Path, sent: list[Request]) -> int:
    """How many chats do not hold exactly what was sent to them, in order."""
    expected = defaultdict(list)
    for request in sent:
        expected[request.chat].append((request.key, request.text))
    with MemChat(store) as bot:
        return sum(
            [(memory.key, memory.text) for memory in bot.chat(name).history()] != expected[name]
            for name in {*expected, *bot.chats()}
        )


@click.command(help=__doc__)
@click.option("--model", type=Path, help="A network's directory. [default: the shipped network]")
@click.option("--seconds", default=60.0, show_default=True, help="For each of the three runs.")
@click.option("--clients", default=50, show_default=True, type=click.IntRange(1))
@click.option("--chats", default=1_000, show_default=True, type=click.IntRange(DEFAULT_WORKERS))
def main(model: Path | None, seconds: float, clients: int, chats: int) -> None:
    if clients > chats:
        raise click.UsageError("each client needs a chat of its own")
    with TemporaryDirectory() as directory:
        seeded = Path(directory, "seeded.db")
        seed_requests = seed_store(seeded, model, chats)

        def copy_store(name: object) -> Path:
            return Path(shutil.copy(seeded, Path(directory, f"{name}.db")))

        rates = {
            n: measure_library_throughput(copy_store(n), model, n, chats, seconds)
            for n in (1, DEFAULT_WORKERS)
        }
        served = copy_store("served")
        with run_server(served, model) as url:
            result = asyncio.run(generate_load(url, clients, chats, seconds))
        mismatch_count = count_mismatched_chats(served, seed_requests + result.sent)
    latencies, rate = sorted(result.latencies) or [0.0], len(result.latencies) / result.seconds
    ratio = rate / max(rates.values())
    metrics = {
        "requests": len(result.sent),
        "chats reached": len({request.chat for request in result.sent}),
        "errors": result.error_count,
        "misrouted replies": result.misrouted_count,
        "chats with a message lost, added or out of order": mismatch_count,
        "library requests per second, by threads": {
            n: round(value, 1) for n, value in rates.items()
        },
        "HTTP requests per second": round(rate, 1),
        "HTTP over library": round(ratio, 3),
        "median latency, seconds": round(latencies[len(latencies) // 2], 3),
        "maximum latency, seconds": round(latencies[-1], 3),
    }
    click.echo(json.dumps(metrics, indent=2))
    sys.exit(
        bool(
            result.error_count
            or result.misrouted_count
            or mismatch_count
            or ratio < MIN_THROUGHPUT_RATIO
        )
    )


if __name__ == "__main__":
    main()
