import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from memchat import MemChat
from memchat.plugin import Bridge

pytest.register_assert_rewrite("fakes")


@pytest.fixture(scope="module", autouse=True)
def no_proxy():
    """The fakes are on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def bridge(tmp_path_factory, small_model):
    path = tmp_path_factory.mktemp("store") / "memory.db"
    with MemChat(path, small_model) as bot, Bridge(bot) as bridge:
        yield bridge


@pytest.fixture(scope="module")
def host(bridge):
    """Starts a fake, and a bot on it. `list_texts` then lists what people said in a room."""

    @contextmanager
    def start_adapter(adapter):
        with closing(adapter()) as platform, platform.run_bot(bridge):

            def list_memories(room):
                history = bridge.bot.chat(platform.get_chat_name(room)).history()
                return [memory for memory in history if memory.role == "user"]

            platform.list_memories = list_memories
            platform.list_texts = lambda room: [memory.text for memory in list_memories(room)]
            yield platform

    return start_adapter


@pytest.fixture
def launch(tmp_path, small_model):
    """Starts a module in a process of its own, in `tmp_path`."""
    started = []

    def start_process(module, *arguments, platform=None, **environment):
        target = [platform.name, platform.url] if platform else ["", ""]
        command = [
            sys.executable,
            "-m",
            "fakes.launch",
            small_model,
            *target,
            module,
            *arguments,
        ]
        paths = [str(Path(__file__).parent), *environment.pop("paths", [])]
        environment = (platform.environment if platform else {}) | environment
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        started.append(process)
        return process

    yield start_process
    for process in started:
        with process:
            process.kill()
