import errno
import json
import re
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO, StringIO
from pathlib import Path

import pytest

from memchat.cli.main import main
from memchat.errors import MemChatError
from memchat.research.datasets import download
from memchat.research.datasets.babi import find_task_file, read_stories
from memchat.research.datasets.download import DATA_SETS, fetch_data_set, get_data_sets

ARCHIVE, ARCHIVE_ROOT = "babi_tasks_1-20_v1-2.tar.gz", "tasks_1-20_v1-2"
TASK = "qa1_single-supporting-fact_train.txt"
STORY = b"1 Mary went home.\n2 Where is Mary?\thome\t1\n"
PTB = ["ptb.test.txt", "ptb.train.txt", "ptb.valid.txt"]
LAST_FILE = "ptb.test.txt"  # fetched after the other two have completed
TEXT = b" no it was n't black monday \n" * 10_000


def create_archive(names, links=()):
    buffer = BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, kind, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            tar.addfile(link)
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(STORY)
            tar.addfile(member, BytesIO(STORY))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.requests.append(name)
        if name in self.server.faults:
            self.server.faults[name](self)
        else:
            self.send_body(self.server.files[name])

    def send_body(self, body, header=None):
        self.send_response(200)
        self.send_header(*(header or ("Content-Length", len(body))))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Points every real source at a small fake server on loopback."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.faults, server.files = [], {}, {}

    def localize_source(source):
        content = server.files[source.name]
        url = f"http://127.0.0.1:{server.server_port}/{source.name}"
        return replace(source, url=url, size=len(content), sha256=sha256(content).hexdigest())

    def publish_files(files):
        server.files |= files
        sets = [
            replace(data_set, sources=tuple(map(localize_source, data_set.sources)))
            for data_set in DATA_SETS
        ]
        monkeypatch.setattr(download, "DATA_SETS", sets)

    server.publish_files = publish_files
    members = [
        "LICENSE.txt",
        *(f"{variant}/{TASK}" for variant in ["en", "en-10k", "en-valid", "hn"]),
    ]
    babi = create_archive(f"{ARCHIVE_ROOT}/{name}" for name in members)
    publish_files({ARCHIVE: babi, "locomo10.json": b"[]", **dict.fromkeys(PTB, TEXT)})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["memchat", *arguments])
        return main(), *capsys.readouterr()

    return run_cli


def fetch_by_name(name):
    return fetch_data_set(get_data_sets([name])[0], Path("data", name))


def list_files(directory):
    paths = Path(directory).rglob("*")
    return sorted(path.relative_to(directory).as_posix() for path in paths if not path.is_dir())


def test_no_name_fetches_every_set_and_credits_it(run_cli):
    status, stdout, stderr = run_cli("data")
    assert (status, stderr) == (0, "")
    assert list_files("data") == [
        "babi/LICENSE.txt",
        f"babi/{ARCHIVE}",
        f"babi/en-10k/{TASK}",
        f"babi/en/{TASK}",
        "locomo/locomo10.json",
        *(f"ptb/{name}" for name in PTB),
    ]
    assert Path("data/ptb/ptb.train.txt").read_bytes() == TEXT
    assert read_stories(find_task_file(Path("data/babi/en"), 1, "train"))
    assert all(data_set.authors in stdout and data_set.licence in stdout for data_set in DATA_SETS)


def test_json_reports_each_named_set_once(run_cli, server):
    _, stdout, _ = run_cli("data", "locomo", "locomo", "--to", "a/b", "--json")
    assert json.loads(stdout) == [
        {
            "name": "locomo",
            "authors": "Maharana et al. 2024",
            "licence": "CC BY-NC 4.0 (no commercial use)",
            "folder": str(Path("a/b/locomo")),
            "status": "downloaded",
        }
    ]
    assert server.requests == list_files("a/b/locomo") == ["locomo10.json"]


def test_an_unknown_name_is_refused_before_any_download(run_cli, server):
    status, _, stderr = run_cli("data", "ptb", "squad")
    assert (status, server.requests) == (2, [])
    assert "no data set 'squad'; choose from babi, ptb, locomo" in stderr


def test_intact_sets_are_not_fetched_again(run_cli, server):
    run_cli("data")
    server.requests.clear()
    _, stdout, _ = run_cli("--json", "data")
    assert [report["status"] for report in json.loads(stdout)] == ["intact"] * 3
    assert server.requests == []


def test_only_a_corrupted_file_is_fetched_again(server):
    fetch_by_name("ptb")
    server.requests.clear()
    Path("data/ptb", LAST_FILE).write_bytes(TEXT.upper())
    Path("data/ptb/notes.txt").write_text("mine")
    assert (fetch_by_name("ptb"), server.requests) == ("downloaded", [LAST_FILE])
    assert Path("data/ptb", LAST_FILE).read_bytes() == TEXT
    assert list_files("data/ptb") == ["notes.txt", *PTB]


def test_corrupted_tasks_are_restored_from_the_cached_archive(server):
    fetch_by_name("babi")
    edited, deleted = Path("data/babi/en", TASK), Path("data/babi/en-10k", TASK)
    edited.write_text("oops")
    deleted.unlink()
    assert (fetch_by_name("babi"), server.requests) == ("unpacked", [ARCHIVE])
    assert edited.read_bytes() == deleted.read_bytes() == STORY


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda handler: handler.send_error(404), "the server answered 404 Not Found"),
        (lambda handler: None, "closed connection"),
        (
            lambda handler: handler.send_body(TEXT[:9], ("Content-Length", len(TEXT))),
            "9 of 290,000 bytes",
        ),
        (
            lambda handler: handler.send_body(b"ff\r\ncut", ("Transfer-Encoding", "chunked")),
            "IncompleteRead",
        ),
        (lambda handler: handler.send_body(TEXT + b"!"), "longer than the expected 290,000 bytes"),
        (
            lambda handler: handler.send_body(TEXT.upper()),
            f"{sha256(TEXT.upper()).hexdigest()}, not the expected {sha256(TEXT).hexdigest()}",
        ),
    ],
    ids=["missing", "hung up", "truncated", "truncated chunk", "too long", "changed"],
)
def test_a_bad_download_names_its_cause_and_writes_nothing(server, fault, cause):
    server.faults[LAST_FILE] = fault
    with pytest.raises(MemChatError, match=f"{LAST_FILE}: .*{cause}"):
        fetch_by_name("ptb")
    assert not Path("data").exists()


def test_an_unresponsive_server_times_out(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    server.faults["locomo10.json"] = lambda handler: handler.rfile.read()
    with pytest.raises(MemChatError, match="timed out"):
        fetch_by_name("locomo")


def test_a_failure_keeps_the_sets_before_it(run_cli, server):
    server.faults[LAST_FILE] = lambda handler: handler.send_error(503)
    status, stdout, stderr = run_cli("data", "locomo", "ptb")
    assert (status, list_files("data")) == (2, ["locomo/locomo10.json"])
    assert "Maharana" in stdout and "503" in stderr


def test_a_full_disk_leaves_no_file(monkeypatch):
    write_bytes = Path.write_bytes

    def write_until_full(path, content):
        write_bytes(path, content[:9])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(MemChatError, match="No space left"):
        fetch_by_name("ptb")
    assert list_files("data") == []


def test_a_file_at_the_output_path_is_an_error():
    Path("data").touch()
    with pytest.raises(MemChatError, match="cannot keep data in data"):
        fetch_by_name("locomo")


def test_archive_members_stay_in_the_output_directory(server, tmp_path):
    names = [
        f"{ARCHIVE_ROOT}/en/{TASK}",
        "../qa2.txt",
        f"{ARCHIVE_ROOT}/../../qa3.txt",
        f"{ARCHIVE_ROOT}/en/qa4/../../../../qa4.txt",
        str(tmp_path / "qa5.txt"),
    ]
    links = [
        (f"{ARCHIVE_ROOT}/en", tarfile.SYMTYPE, str(tmp_path)),
        (f"{ARCHIVE_ROOT}/en/qa6.txt", tarfile.SYMTYPE, str(tmp_path / "qa6.txt")),
        (f"{ARCHIVE_ROOT}/en/qa7.txt", tarfile.LNKTYPE, str(tmp_path / "qa7.txt")),
    ]
    server.publish_files({ARCHIVE: create_archive(names, links)})
    fetch_by_name("babi")
    assert list_files(tmp_path) == [f"data/babi/{ARCHIVE}", f"data/babi/en/{TASK}"]


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    fetch_by_name("locomo")
    assert "locomo10.json: 100%" in terminal.getvalue()


def test_real_sources_are_pinned_and_named_in_the_help(run_cli):
    _, stdout, _ = run_cli("data", "--help")
    for data_set in DATA_SETS:
        assert data_set.name in stdout
        for source in data_set.sources:
            assert source.url.startswith("https://")
            assert re.fullmatch("[0-9a-f]{64}", source.sha256)


def test_other_commands_do_not_import_the_downloader():
    module = "memchat.research.datasets.download"
    code = f"import sys, memchat.cli.main; sys.exit({module!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
