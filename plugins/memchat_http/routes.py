"""The library's calls, and the plugin API's events."""

from io import StringIO

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from memchat import Chat, ChatStats, InputError, Reply
from memchat.plugin import Bridge
from memchat_http import schemas

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


def create_chat_router(bridge: Bridge) -> APIRouter:
    router = APIRouter(tags=["chat"])

    @router.post("/say")
    async def say(body: schemas.MessageBody) -> Reply:
        """Stores one turn, and answers if it asks something. A "yes" confirms kind `confirm`."""
        return await bridge.call(body.chat, Chat.say, **body.get_arguments())

    @router.post("/ask")
    async def ask(body: schemas.QuestionBody) -> Reply:
        """Answers, and stores nothing."""
        return await bridge.call(body.chat, Chat.ask, **body.get_arguments())

    @router.post("/remember")
    async def remember(body: schemas.MessageBody) -> schemas.MemoryResponse:
        """Stores a message, or edits the one with this key."""
        memory = await bridge.call(body.chat, Chat.remember, **body.get_arguments())
        return schemas.MemoryResponse(memory=memory)

    @router.post("/remember_many")
    async def remember_many(body: schemas.MessageListBody) -> schemas.StoredResponse:
        """Stores `{"role", "content"}` messages. System and tool messages are skipped."""
        count = await bridge.call(body.chat, Chat.remember_many, body.messages)
        return schemas.StoredResponse(stored=count)

    @router.post("/recall")
    async def recall(body: schemas.RecallBody) -> schemas.MemoryListResponse:
        """The best whole messages, best first."""
        if (body.chat is None) == (body.chats is None):
            raise InputError("recall takes one of chat and chats")
        chats = body.chats or [str(body.chat)]
        arguments = body.model_dump(exclude={"chat", "chats"})
        memories = await bridge.call(
            chats[0], lambda _: bridge.bot.recall(chats=chats, **arguments)
        )
        return schemas.MemoryListResponse(memories=memories)

    @router.post("/history")
    async def history(body: schemas.HistoryBody) -> schemas.MemoryListResponse:
        """The `last` messages, oldest first."""
        memories = await bridge.call(
            body.chat, lambda chat: list(chat.history(**body.get_arguments()))
        )
        return schemas.MemoryListResponse(memories=memories)

    @router.post("/stats")
    async def stats(body: schemas.FilterBody) -> ChatStats:
        """Counts the messages that pass the filters, and their speakers."""
        return await bridge.call(body.chat, Chat.stats, **body.get_arguments())

    @router.post("/list_events")
    async def list_events(body: schemas.AgendaBody) -> schemas.EventListResponse:
        """The planned events, in time order."""
        events = await bridge.call(body.chat, Chat.list_events, **body.get_arguments())
        return schemas.EventListResponse(events=events)

    @router.post("/list_tasks")
    async def list_tasks(body: schemas.ChatBody) -> schemas.TaskListResponse:
        """What is still to do."""
        return schemas.TaskListResponse(tasks=await bridge.call(body.chat, Chat.list_tasks))

    @router.post("/forget")
    async def forget(body: schemas.ForgetBody) -> schemas.ErasedResponse:
        """Erases one message, or those that pass the filters."""
        filters = body.model_dump(exclude={"chat", "id", "key"}, exclude_defaults=True)
        if (body.id is not None) + (body.key is not None) + bool(filters) != 1:
            raise InputError("forget takes one of id, key and filters such as speaker_id")
        if filters:
            count = await bridge.call(body.chat, Chat.forget_many, **filters)
        else:
            count = await bridge.call(body.chat, Chat.forget, body.id, key=body.key)
        return schemas.ErasedResponse(erased=count)

    @router.post("/clear")
    async def clear(body: schemas.ChatBody) -> schemas.ErasedResponse:
        """Erases a chat."""
        return schemas.ErasedResponse(erased=await bridge.call(body.chat, Chat.clear))

    @router.post("/timezone", status_code=204)
    async def timezone(body: schemas.TimezoneBody) -> None:
        """Sets the time zone in which a chat reads "yesterday" and times with no offset."""
        await bridge.call(body.chat, lambda chat: bridge.bot.chat(chat.name, body.timezone))

    return router


def create_store_router(bridge: Bridge) -> APIRouter:
    router = APIRouter(tags=["store"])

    @router.post("/chats")
    async def chats() -> schemas.ChatListResponse:
        """The names of the chats that hold messages."""
        return schemas.ChatListResponse(chats=await run_in_threadpool(bridge.bot.chats))

    @router.post("/forget_speaker")
    async def forget_speaker(body: schemas.SpeakerBody) -> schemas.ErasedResponse:
        """Erases one person's messages in every chat."""
        count = await run_in_threadpool(bridge.bot.forget_speaker, body.speaker_id)
        return schemas.ErasedResponse(erased=count)

    @router.post(
        "/export",
        response_class=Response,
        responses={200: {"content": {name: {} for name in _MEDIA_TYPES.values()}}},
    )
    async def export(body: schemas.ExportBody) -> Response:
        """One chat, or all, as `memchat export` writes them."""
        file = StringIO(newline="")  # a temporary file could not be erased
        await run_in_threadpool(bridge.bot.export, file, body.chat, body.format)
        return Response(file.getvalue(), media_type=_MEDIA_TYPES[body.format])

    return router


def create_event_router(bridge: Bridge) -> APIRouter:
    router = APIRouter(prefix="/events", tags=["events"])

    @router.post("/message")
    async def message(body: schemas.EventBody) -> schemas.ReplyResponse:
        """Forward every message; memchat decides what to store and whether to reply."""
        return schemas.ReplyResponse(reply=await bridge.receive(body.to_incoming()))

    @router.post("/edit", status_code=204)
    async def edit(body: schemas.EventBody) -> None:
        """A message was edited."""
        await bridge.edit(body.to_incoming())

    @router.post("/delete")
    async def delete(body: schemas.DeletionBody) -> schemas.ErasedResponse:
        """Messages were deleted."""
        return schemas.ErasedResponse(erased=await bridge.delete(body.to_conversation(), body.keys))

    return router
