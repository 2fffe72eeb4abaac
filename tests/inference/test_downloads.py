import itertools
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memchat import MemChat, MemChatError
from memchat.inference.config import PretrainedModel
from memchat.inference.downloads import locate_models
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.loading import SHIPPED_WEIGHTS

LINES = b"The dinghy is called Puffin.\nWhat is the dinghy called?\n"


@contextmanager
def run_server(handler):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def hub():
    """A fake model hub that records every request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with run_server(Handler) as address:
        yield address, requests


def test_once_downloaded_no_run_sends_a_request(memchat, hub):
    locate_models()
    address, requests = hub
    result = memchat(stdin=LINES, env=os.environ | {"HF_ENDPOINT": address})
    assert result.stdout.splitlines()[1] == "Puffin"
    assert (result.stderr, requests) == ("", [])


@pytest.mark.parametrize("rate_limited_request", [1, 2, 3], ids=["check", "metadata", "content"])
def test_one_429_does_not_stop_the_download(tmp_path, rate_limited_request):
    request_numbers = itertools.count(1)
    model = PretrainedModel("test/tiny", "a" * 40, ("config.json",), 1)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(429 if next(request_numbers) == rate_limited_request else 200)
            self.send_header("X-Repo-Commit", model.revision)
            self.send_header("ETag", '"1234"')
            self.send_header("Content-Length", "2")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    script = (
        "from memchat.inference.downloads import PretrainedModel, locate_models\n"
        f"locate_models([{model!r}])"
    )
    with run_server(Handler) as address:
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "MEMCHAT_PRETRAINED": ""}
        subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=120)
    assert [path.read_text() for path in tmp_path.rglob("snapshots/*/config.json")] == ["{}"]
    assert next(request_numbers) > 4


def test_no_network_and_no_cache_is_one_clear_line(memchat, tmp_path):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        env = os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "empty")}
        result = memchat(stdin=LINES, env=env)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "connect to the internet" in line
    assert "MEMCHAT_PRETRAINED" in line


def test_models_load_from_a_local_directory_in_float32(memchat, tmp_path):
    env = os.environ | {
        "MEMCHAT_PRETRAINED": str(tmp_path),
        "MEMCHAT_PRECISION": "float32",
        "HF_HUB_CACHE": str(tmp_path / "empty"),
        "HF_HUB_OFFLINE": "1",
    }
    assert "e5-small-v2/config.json is missing" in memchat("ask", "who", env=env).stderr
    for model, directory in locate_models().items():
        (tmp_path / model.name).symlink_to(directory)
    assert memchat(stdin=LINES, env=env).stdout.splitlines()[1] == "Puffin"


@pytest.mark.parametrize("truncated_file", ["model.safetensors", "spiece.model", "tokenizer.json"])
def test_a_truncated_model_file_is_reported_and_loses_no_data(memchat, tmp_path, truncated_file):
    for model, directory in locate_models().items():
        (tmp_path / model.name).mkdir()
        for name in model.files:
            if name == truncated_file:
                with (directory / name).open("rb") as original:
                    (tmp_path / model.name / name).write_bytes(original.read(100_000))
            else:
                (tmp_path / model.name / name).symlink_to(directory / name)
    memchat("remember", "The dinghy is called Puffin.")
    env = os.environ | {"MEMCHAT_PRETRAINED": str(tmp_path)}
    (line,) = memchat("ask", "What is the dinghy called?", env=env).stderr.splitlines()
    assert f"cannot load the model in {tmp_path}" in line
    assert "Puffin" in memchat("export").stdout


def test_the_shipped_weights_fit_in_forty_megabytes():
    files = list(SHIPPED_WEIGHTS.iterdir())
    assert {path.suffix for path in files} == {".safetensors", ".json"}
    assert sum(path.stat().st_size for path in files) <= 40_000_000


def test_an_adapter_that_does_not_fit_is_reported_as_the_checkpoints_fault(db, tmp_path):
    network = Checkpoint(shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "network"))
    halved_tensors = {name: tensor[::2] for name, tensor in network.read_tensors("adapter").items()}
    network.write_tensors("adapter", halved_tensors)
    with MemChat(db, model=network.directory) as bot, pytest.raises(MemChatError, match="adapter"):
        bot.warm_up()
