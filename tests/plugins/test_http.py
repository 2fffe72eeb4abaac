import asyncio
import json
import threading

import httpx
import pytest

from fakes.base import TIMEOUT_SECONDS, generate_id
from fakes.http import serve_app
from memchat import MemChat, MemChatError
from memchat.plugin import queues
from memchat_http import create_app, load_token
from memchat_http.app import MAX_BODY_BYTES
from memchat_http.tokens import get_token_path

ATTIC = "Rosa went to the attic."
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(bridge):
    with serve_app(create_app(bridge)) as client:
        yield client


@pytest.fixture
def chat(bridge):
    return bridge.bot.chat(f"../ünï/{generate_id()}?")


@pytest.fixture
def call(client, chat):
    def post_json(route, **fields):
        response = client.post(f"/v1/{route}", json={"chat": chat.name} | fields)
        return response.raise_for_status().json() if response.status_code != 204 else None

    return post_json


def test_routes_expose_the_library_calls(call):
    call("timezone", timezone="Asia/Tokyo")
    statement = call(
        "remember", text=ATTIC, speaker="Ana", speaker_id=7, key=1, at="2030-01-02T03:04"
    )
    memory = statement["memory"]
    assert (memory["speaker_id"], memory["at"]) == ("7", "2030-01-02T03:04:00+09:00")
    assert call("say", text="Omar went to the barn.", speaker_id="8")["kind"] == "noted"
    reply = call("ask", text="Where is Rosa?")
    assert (reply["answer"], reply["evidence"][0]["id"]) == ("attic", memory["id"])
    assert call("recall", query="attic", k=1, asker="Ben")["memories"][0]["score"] > 0
    assert call("history", speaker="Ana")["memories"] == [memory]
    assert call("forget", id=memory["id"]) == call("forget", speaker_id=8) == {"erased": 1}
    assert call("remember", text=ATTIC, key=1) == {"memory": None}
    assert call("forget", key="unknown") == {"erased": 0}
    call("remember", text=ATTIC)
    assert (call("clear"), call("history")) == ({"erased": 1}, {"memories": []})


def test_metadata_and_conversations_are_stored_and_filtered(call):
    scope = {"conversation": "trip", "metadata": {"n": 1, "flag": True, "code": "7", "x": None}}
    memory = call("remember", text=ATTIC, expires_at="2300-01-01T00:00Z", **scope)["memory"]
    assert (repr(memory["metadata"]), bool(memory["expires_at"])) == (repr(scope["metadata"]), True)
    assert call("remember_many", messages=[{"role": "user", "content": ATTIC}]) == {"stored": 1}
    assert call("history", **scope)["memories"] == [memory]
    assert [call("stats", **filters)["messages"] for filters in ({}, scope)] == [2, 1]
    assert call("forget", metadata={"x": None}) == {"erased": 1}


def test_routes_that_reach_several_chats(client, call, chat):
    names, speaker_id = [chat.name, f"{chat.name}2"], generate_id()
    for name in names:
        call("remember", chat=name, text=ATTIC, speaker_id=speaker_id)
    assert set(names) <= set(client.post("/v1/chats").json()["chats"])
    memories = call("recall", chat=None, chats=names, query="attic")["memories"]
    assert sorted(memory["chat"] for memory in memories) == names
    assert client.post("/v1/export", json={"chat": chat.name}).json()["text"] == ATTIC
    assert client.post("/v1/export", json={"format": "csv"}).text.count(chat.name) == 2
    response = client.post("/v1/forget_speaker", json={"speaker_id": speaker_id})
    assert response.json() == {"erased": 2}


@pytest.mark.parametrize(
    ("route", "fields", "cause"),
    [
        ("remember", {"text": "x", "metadata": {"a": [1]}}, "metadata"),
        ("remember_many", {"messages": [{"role": "user", "content": 1}]}, "message 1"),
        ("recall", {"query": "x", "chats": ["a"]}, "one of"),
        ("forget", {"id": 1, "conversation": "a"}, "one of"),
        ("forget", {"metadata": {}}, "forget_many takes"),
        ("say", {"text": " "}, "empty"),
        ("say", {"text": "x" * 100_001}, "the limit is 100,000"),
        ("say", {"text": "\ud800"}, "nicode"),
        ("say", {"text": "x", "speeker": "Ana"}, "speeker"),
        ("say", {"text": "x", "\ud800": 1}, "body"),
        ("say", {"text": "x", "at": "0001-01-01T00:00"}, "year"),
        ("forget", {}, "one of"),
        ("forget", {"id": 10**30}, "no message"),
        ("timezone", {"timezone": "../etc"}, "not a time zone"),
    ],
)
def test_invalid_input_is_reported_and_stores_nothing(client, chat, route, fields, cause):
    body = json.dumps({"chat": chat.name} | fields)
    response = client.post(f"/v1/{route}", content=body, headers=JSON)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)
    assert chat.stats().messages == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (JSON, 200),
        (JSON | {"Host": "localhost:1"}, 200),
        (JSON | {"Host": "[::1]:1"}, 200),
        (JSON | {"Origin": "https://site.example"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, 403),
        (JSON | {"Host": "127.0.0.1.site.example"}, 403),  # a name that was pointed at loopback
        (JSON | {"X-Forwarded-For": "203.0.113.9"}, 403),  # a stranger, through a local proxy
        ({"Content-Type": "text/plain"}, 422),  # what a page may send without asking first
        ({}, 422),
    ],
)
def test_without_a_token_only_local_clients_are_accepted(client, chat, headers, status):
    body = json.dumps({"chat": chat.name, "text": ATTIC})
    response = client.post("/v1/remember", content=body, headers=headers)
    assert (response.status_code, chat.stats().messages) == (status, status == 200)
    assert "access-control-allow-origin" not in response.headers


def test_token_is_required_on_every_chat_route(bridge, chat):
    with serve_app(create_app(bridge, token="sesame")) as client:
        client.headers.update({"Host": "bots.example", "X-Forwarded-For": "203.0.113.9"})
        statuses = [
            client.post(
                "/v1/clear", json={"chat": "x"}, headers={"Authorization": value}
            ).status_code
            for value in ("Bearer sesame", "Bearer sesam", "sesame", "Bearer", b"Bearer \xff")
        ]
        assert statuses == [200, 401, 401, 401, 401]
        assert client.get("/health").json() == {"status": "ok"}
        schema = client.get("/openapi.json").json()
        assert schema["security"] == [{"token": []}]
        guarded = [path for path in schema["paths"] if path != "/health"]
        assert {client.post(path, json={}).status_code for path in guarded} == {401}


def test_body_limit_accepts_the_longest_message_and_rejects_larger_bodies(client, chat):
    longest = json.dumps({"chat": chat.name, "key": "k", "text": "😀" * 100_000})
    chat.forget(key="k")  # so that nothing has to be encoded
    assert client.post("/v1/remember", content=longest, headers=JSON).status_code == 200
    too_long = b" " * (MAX_BODY_BYTES + 1)
    for content in (too_long, iter([too_long])):  # the second states no length
        assert client.post("/v1/remember", content=content, headers=JSON).status_code == 413


def test_the_health_check_fails_with_the_store(db, small_model):
    with MemChat(db, small_model) as bot, serve_app(create_app(bot)) as client:
        assert client.get("/health").status_code == 200
        bot.close()
        assert client.get("/health").status_code == 503


def test_openapi_describes_requests_and_replies(client):
    schema = client.get("/openapi.json").json()
    assert schema["paths"]["/v1/say"]["post"]["operationId"] == "say"
    assert "evidence" in schema["components"]["schemas"]["Reply"]["properties"]


def test_concurrent_clients_lose_and_misroute_no_message(client, bridge):
    async def send_messages(http, number):
        for turn in range(4):
            body = {"chat": f"busy {number % 10}", "text": f"{number} {turn}"}
            response = await http.post("/v1/remember", json=body)
            assert response.json()["memory"]["text"] == body["text"]

    async def run_clients():
        async with httpx.AsyncClient(base_url=client.base_url, timeout=client.timeout) as http:
            await asyncio.gather(*(send_messages(http, number) for number in range(50)))

    asyncio.run(run_clients())
    for number in range(50):
        texts = [memory.text for memory in bridge.bot.chat(f"busy {number % 10}").history()]
        assert len(texts) == 20
        own = [text for text in texts if text.startswith(f"{number} ")]
        assert own == [f"{number} {turn}" for turn in range(4)]


@pytest.mark.parametrize(
    ("until", "expected_count"),
    [("2030-03-13", 0), ("2030-03-14", 1), ("2030-03-14T00:00", 0), ("2030-03-14T23:30", 1)],
)
def test_date_only_until_includes_that_day(call, until, expected_count):
    call("timezone", timezone="Asia/Tokyo")
    call("remember", text=ATTIC, at="2030-03-14T23:30")
    assert len(call("history", since="2030-03-13", until=until)["memories"]) == expected_count
    assert len(call("recall", query="attic", until=until)["memories"]) == expected_count


def test_full_queue_returns_429(client, bridge, chat, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(queues, "MAX_JOBS_PER_CHAT", 1)
    bridge.call(chat.name, lambda _: release.wait(TIMEOUT_SECONDS))
    response = client.post("/v1/remember", json={"chat": chat.name, "text": ATTIC})
    release.set()
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")


def test_generated_token_is_owner_only_and_persistent():
    token = load_token()
    assert (len(token) >= 32, load_token()) == (True, token)
    assert get_token_path().stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("text", "mode", "cause"), [("", 0o600, "empty"), ("x", 0o644, "other")])
def test_unsafe_token_file_is_rejected(text, mode, cause):
    load_token()
    get_token_path().write_text(text)
    get_token_path().chmod(mode)
    with pytest.raises(MemChatError, match=cause):
        load_token()
