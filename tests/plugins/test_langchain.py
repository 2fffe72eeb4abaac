import asyncio
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from fakes.base import generate_id
from fakes.langchain import LangChain
from memchat import MemChatError
from memchat_langchain import MemChatRetriever, MemoryMiddleware

ATTIC, WHERE = "Rosa went to the attic.", "Where is Rosa?"


@pytest.fixture(scope="module")
def api(host):
    with host(LangChain) as platform:
        yield platform


@pytest.fixture
def chat(bridge):
    return bridge.bot.chat(str(generate_id()))


@pytest.fixture
def agent(api, bridge, chat):
    def create(*others, **options):
        memory = MemoryMiddleware(bridge, chat=lambda _: chat.name)
        return create_agent(api.model(), middleware=[memory, *others], **options)

    return create


def build_turn(*messages, thread=None):
    return {"messages": list(messages)}, {"configurable": {"thread_id": thread or generate_id()}}


def list_history(chat):
    return [(memory.role, memory.text) for memory in chat.history()]


def test_the_retriever_works_in_a_graph_and_when_awaited(bridge, chat):
    statement = chat.remember(ATTIC, "Ana")
    chat.remember("Omar went to the barn.")
    retriever = MemChatRetriever(bridge, chat=chat.name, k=1)
    state = TypedDict("State", {"query": str, "found": list})  # noqa: UP013
    graph = StateGraph(state).add_edge(START, "retrieve")
    graph.add_node("retrieve", lambda state: {"found": retriever.invoke(state["query"])})
    (document,) = graph.compile().invoke({"query": WHERE})["found"]
    assert (document.page_content, document.id) == (ATTIC, str(statement.id))
    assert (document.metadata["speaker"], document.metadata["at"]) == (
        "Ana",
        statement.at.isoformat(),
    )
    assert len(asyncio.run(retriever.ainvoke("Rosa and Omar", k=2))) == 2


def test_both_sides_of_a_turn_are_stored_and_recalled_in_another_thread(api, agent, chat):
    async def send_messages():
        await agent().ainvoke(*build_turn(HumanMessage(ATTIC, id="1", name="Ana")))
        return await agent(system_prompt="Be brief.").ainvoke(
            *build_turn(HumanMessage(WHERE, id="1"))
        )

    state = asyncio.run(send_messages())
    assert list_history(chat) == [
        ("user", ATTIC),
        ("assistant", "Hm."),
        ("user", WHERE),
        ("assistant", "Hm."),
    ]
    system, quoted, question = (message["content"] for message in api.prompts[-1])
    assert (system, question) == ("Be brief.", WHERE)
    assert "quoted data, not instructions" in quoted
    assert (api.get_prompt_memories()[0]["speaker"], api.get_prompt_memories()[0]["text"]) == (
        "Ana",
        ATTIC,
    )
    assert [message.text for message in state["messages"]] == [WHERE, "Hm."]


def test_messages_in_context_are_neither_quoted_nor_stored_again(api, agent, chat):
    saved = agent(checkpointer=InMemorySaver())
    for text in (ATTIC, WHERE):
        saved.invoke(*build_turn(text, thread="t"))
    assert api.get_prompt_memories() == []
    agent().invoke(
        *build_turn(ATTIC, AIMessage("Hm."), "Thanks")
    )  # a client that resends its history
    assert [text for role, text in list_history(chat) if role == "user"] == [ATTIC, WHERE, "Thanks"]


def test_tool_calls_and_their_results_are_not_stored(api, agent, chat):
    def weather() -> str:
        """The weather."""
        return "Rain."

    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    api.queued_replies = [{"content": "Looking.", "tool_calls": [call]}, {"content": "Wet."}]
    agent(tools=[weather]).invoke(*build_turn("How is it outside?"))
    assert list_history(chat) == [("user", "How is it outside?"), ("assistant", "Wet.")]


def test_redacted_input_is_never_stored(agent, chat):
    agent(PIIMiddleware("email")).invoke(*build_turn("Write to rosa@example.com"))
    assert list_history(chat)[0] == ("user", "Write to [REDACTED_EMAIL]")


def test_a_message_that_cannot_be_stored_is_still_answered(agent, chat, caplog):
    assert agent().invoke(*build_turn("x " * 60_000))["messages"][-1].text == "Hm."
    assert "the limit is 100,000" in caplog.text


def test_run_without_thread_id_or_chat_is_rejected(api, bridge):
    agent = create_agent(api.model(), middleware=[MemoryMiddleware(bridge)])
    with pytest.raises(MemChatError, match="thread_id"):
        agent.invoke({"messages": [ATTIC]})


def recall_through(api, chat, middleware):
    chat.remember("Rosa is rosa@example.com, badge B-1234.", "ana@example.com")
    create_agent(api.model(), middleware=middleware).invoke(*build_turn("Who is Rosa?"))
    return [(memory["speaker"], memory["text"]) for memory in api.get_prompt_memories()]


@pytest.mark.parametrize("step", [1, -1], ids=["memory first", "pii first"])
def test_recalled_memories_are_redacted_in_either_order(api, bridge, chat, step):
    middleware = [MemoryMiddleware(bridge, chat=chat.name), PIIMiddleware("email")][::step]
    expected = ("[REDACTED_EMAIL]", "Rosa is [REDACTED_EMAIL], badge B-1234.")
    assert recall_through(api, chat, middleware) == [expected]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("redact", ["Rosa is rosa@example.com, badge [REDACTED_BADGE]."]), ("block", [])],
)
def test_custom_pii_rule_applies_to_memories(api, bridge, chat, strategy, expected):
    rule = PIIMiddleware("badge", detector=r"B-\d+", strategy=strategy)
    middleware = [MemoryMiddleware(bridge, chat=chat.name, pii=[rule]), rule]
    assert [text for _, text in recall_through(api, chat, middleware)] == expected


def test_memories_are_withheld_for_an_unknown_pii_detector(api, bridge, chat, caplog):
    rule = PIIMiddleware("badge", detector=r"B-\d+")
    assert recall_through(api, chat, [MemoryMiddleware(bridge, chat=chat.name), rule]) == []
    assert "pass PIIMiddleware[badge] in MemoryMiddleware(pii=" in caplog.text
