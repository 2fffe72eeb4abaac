import subprocess
import sys

import pytest

from memchat import MemChat


@pytest.fixture(autouse=True)
def isolate_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMCHAT_HOME", str(tmp_path / "home"))


@pytest.fixture
def db(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """A MemN2N: loads at once, so it serves tests of the pipeline rather than of language."""
    from memchat.research.training.papers.stories import train_on_stories

    directory = tmp_path_factory.mktemp("memn2n")
    train_on_stories("memn2n", None, directory, epochs=20)
    return directory


@pytest.fixture
def small_bot(db, small_model):
    with MemChat(db, model=small_model) as bot:
        bot.warm_up()
        yield bot


@pytest.fixture
def bot(db):
    with MemChat(db) as bot:
        yield bot


@pytest.fixture
def chat(bot):
    return bot.chat("home", timezone="Europe/London")


@pytest.fixture
def store_bytes(db):
    """Read by another process, because closing a file would drop this one's locks on it."""

    def read_bytes():
        files = [str(path) for path in db.parent.glob(f"{db.name}*")]
        return subprocess.run(["cat", *files], capture_output=True, check=True).stdout

    return read_bytes


@pytest.fixture
def memchat(db):
    def run_command(*arguments, stdin=b"", env=None):
        command = [sys.executable, "-m", "memchat", "--db", str(db), *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, env=env, timeout=600)
        assert b"Traceback" not in result.stderr, result.stderr.decode()
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    return run_command
