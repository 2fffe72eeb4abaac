import pytest

from fakes.mcp import connect


@pytest.fixture(scope="module")
def session(bridge, tmp_path_factory):
    options = ["--db", bridge.bot.path, "--model", bridge.bot.model, "--chat", "notes"]
    options += ["--speaker", "Ana", "--timezone", "Asia/Tokyo"]
    with connect(
        ["-m", "memchat", "mcp", *options], tmp_path_factory.mktemp("mcp") / "log"
    ) as session:
        yield session


def test_the_tools_are_described(session):
    tools = session.list_tools()
    required = {name: tool.input_schema.get("required") for name, tool in tools.items()}
    assert required == {
        "remember": ["text"],
        "ask": ["question"],
        "recall": ["query"],
        "history": None,
        "update": ["id"],
        "list_events": None,
        "list_tasks": None,
        "forget": ["id"],
    }
    assert all(tool.description and tool.output_schema for tool in tools.values())
    assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == [
        "update",
        "forget",
    ]


def test_results_are_structured(session):
    memory = session.get_result("remember", text="Rosa went to the attic.")
    assert (memory["speaker"], memory["at"][-6:]) == ("Ana", "+09:00")
    answer = session.get_result("ask", question="Where is Rosa?")
    assert (answer["kind"], answer["answer"]) == ("answer", "attic")
    assert answer["evidence"][0]["id"] == memory["id"]
    (match,) = session.get_result("recall", query="attic", k=1)["memories"]
    assert (match["id"], match["score"] > 0) == (memory["id"], True)
    assert session.get_result("forget", id=memory["id"]) == {"forgotten": True}
    assert session.get_result("ask", question="Where is Rosa?")["kind"] == "unknown"


def test_times_filters_listing_and_updating(session):
    scope = {"conversation": "null", "metadata": {"n": 1, "flag": True, "code": "7"}}
    times = {"at": "2020-01-02T23:00:00+09:00", "expires_at": "2300-01-01T00:00:00+09:00"}
    memory = session.get_result("remember", text="The kettle is broken.", **scope, **times)
    assert memory == memory | scope | times
    assert session.get_result("history", until="2020-01-02", **scope)["memories"] == [memory]
    assert session.get_result("recall", query="kettle", metadata={"n": 2})["memories"] == []
    for change in ({"text": "null"}, {"metadata": {}}):
        memory |= change
        assert session.get_result("update", id=memory["id"], **change) == {"memory": memory}
    assert session.get_result("update", id=memory["id"], expires_at=times["at"]) == {"memory": None}
    assert session.call_tool("remember", text="late", expires_at=times["at"]).is_error


@pytest.mark.parametrize("text", ["null", '["a"]', '{"a": 1}', "007"])
def test_text_that_looks_like_json_stays_text(session, text):
    memory = session.get_result("remember", text=text)
    session.get_result("forget", id=memory["id"])
    assert memory["text"] == text


def test_invalid_input_is_reported_and_other_chats_are_inaccessible(session, bridge):
    elsewhere = bridge.bot.chat("private").remember("Omar went to the barn.")
    for tool, arguments, cause in [
        ("remember", {"text": " "}, "empty"),
        ("ask", {"question": "x" * 2_001}, "the limit is 2,000"),
        ("forget", {"id": elsewhere.id}, "no message with the id"),
        ("update", {"id": elsewhere.id, "text": "x"}, "no message with the id"),
        ("forget", {"id": True}, "integer"),
    ]:
        result = session.call_tool(tool, **arguments)
        assert (result.is_error, cause in result.content[0].text) == (True, True)
    assert list(bridge.bot.chat("private").history()) == [elsewhere]


def test_unknown_arguments_are_rejected(session, bridge):
    message_count = bridge.bot.chat("notes").stats().messages
    for tool, arguments in [
        ("remember", {"text": "Omar went to the barn."}),
        ("ask", {"question": "Where is Omar?"}),
        ("recall", {"query": "Omar"}),
        ("forget", {"id": 1}),
    ]:
        result = session.call_tool(tool, **arguments, dry_run=True)
        assert (result.is_error, "dry_run" in result.content[0].text) == (True, True)
        assert session.list_tools()[tool].input_schema["additionalProperties"] is False
    assert bridge.bot.chat("notes").stats().messages == message_count
