"""Agent middleware: stores each turn, and shows the model what it recalls."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from memchat import Chat, InputError, MemChatError, Memory
from memchat.plugin import Bridge, Pending, Person, Store
from memchat.types import Role
from memchat.validation import MAX_QUESTION_CHARACTERS
from memchat_langchain.quoting import quote_memories
from memchat_langchain.redaction import Rule, redact_memories

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_logger = logging.getLogger("memchat.langchain")


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Each thread is a memory of its own, unless `chat` names one or picks one for each run.

    `person` says who is speaking in a run; by default it is the message's `name`. The model sees
    up to `k` memories. They never enter the agent's state, so a forgotten one is gone.
    They are redacted for each PIIMiddleware of the agent; `pii` lists those with custom settings.
    """

    def __init__(
        self,
        store: Store = None,
        *,
        chat: str | Callable[[Runtime[Any]], str] | None = None,
        person: Callable[[Runtime[Any]], Person] | None = None,
        k: int = 5,
        pii: Sequence[Rule] = (),
    ) -> None:
        super().__init__()
        self.bridge = Bridge.of(store)
        self._chat, self._person, self._k, self._pii = chat, person, k, pii

    # Not before_agent: by this point guardrails have run, and the input has been redacted.
    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return handler(self._prepare_request(request).result())

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await handler(await self._prepare_request(request))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._store_reply(state, runtime).result()

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._store_reply(state, runtime)

    def _prepare_request(self, request: Request) -> Pending[Request]:
        thread, person = _get_thread_id(), self._person and self._person(request.runtime)

        def prepare_request(chat: Chat) -> Request:
            turn = _Turn(chat, thread, person or None)
            turn.store_user_messages(request.state["messages"])
            messages = request.messages
            index = _find_last_user_index(messages)
            if index is None:
                return request
            memories = turn.recall_memories(messages[index], messages, self._k)
            memories = redact_memories(memories, self._pii, request.state, request.runtime)
            quoted = [quote_memories(memories)] if memories else []
            return request.override(messages=[*messages[:index], *quoted, *messages[index:]])

        return self.bridge.call(self._get_chat_name(request.runtime), prepare_request)

    def _store_reply(self, state: AgentState[Any], runtime: Runtime[Any]) -> Pending[None]:
        thread, last = _get_thread_id(), state["messages"][-1:]

        def store_reply(chat: Chat) -> None:
            if last and isinstance(last[0], AIMessage):
                _Turn(chat, thread, None).store_message(last[0], "assistant")

        return self.bridge.call(self._get_chat_name(runtime), store_reply)

    def _get_chat_name(self, runtime: Runtime[Any]) -> str:
        if self._chat is not None:
            return self._chat(runtime) if callable(self._chat) else self._chat
        if thread := _get_thread_id():
            return f"langchain:{thread}"
        # Falling back on one shared chat would show each user what the others said.
        raise MemChatError("pass a thread_id in the run's config, or chat= to MemoryMiddleware")


class _Turn:
    def __init__(self, chat: Chat, thread: str, person: Person | None) -> None:
        self._chat, self._thread, self._person = chat, thread, person

    def store_user_messages(self, messages: Sequence[AnyMessage]) -> None:
        """New messages follow the last reply. An older one counts only as an edit."""
        new_count = sum(
            1 for _ in takewhile(lambda message: message.type != "ai", reversed(messages))
        )
        first_new_index = len(messages) - new_count
        for index, message in enumerate(messages):
            if _is_user_message(message):
                stored = self._chat.get(self._get_key(message))
                if stored.text != message.text if stored else index >= first_new_index:
                    self.store_message(message, "user")

    def store_message(self, message: AnyMessage, role: Role) -> None:
        if not message.text.strip():
            return
        name, id_ = self._get_speaker(message)
        try:
            self._chat.remember(
                str(message.text), name, key=self._get_key(message), speaker_id=id_, role=role
            )
        except InputError as error:  # the agent can still answer it
            _logger.warning("a message was not stored: %s", error)

    def recall_memories(
        self, question: AnyMessage, context: Sequence[AnyMessage], k: int
    ) -> list[Memory]:
        """The best `k` memories that are not already in the model's `context`."""
        name, id_ = self._get_speaker(question)
        context_keys = {self._get_key(message) for message in context}
        recalled = self._chat.recall(
            question.text.strip()[-MAX_QUESTION_CHARACTERS:],
            k + len(context_keys),
            asker=name,
            asker_id=id_,
        )
        return [memory for memory in recalled if memory.key not in context_keys][:k]

    def _get_speaker(self, message: AnyMessage) -> tuple[str | None, str | None]:
        return (self._person.name, self._person.id) if self._person else (message.name, None)

    def _get_key(self, message: AnyMessage) -> str:
        return f"{self._thread}:{message.id}"  # threads that share a chat may reuse message ids


def _get_thread_id() -> str:
    thread = get_config().get("configurable", {}).get("thread_id")
    return "" if thread is None else str(thread)


def _find_last_user_index(messages: Sequence[AnyMessage]) -> int | None:
    for index, message in reversed(list(enumerate(messages))):
        if _is_user_message(message) and message.text.strip():
            return index
    return None


def _is_user_message(message: AnyMessage) -> bool:
    # Middleware marks the messages that it writes in the user's role, such as a summary.
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
