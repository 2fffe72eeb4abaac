"""Stores each event before Bolt acknowledges it, and sends the reply afterwards."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from slack_bolt.context.base_context import BaseContext
from slack_sdk import WebClient
from slack_sdk.http_retry import all_builtin_retry_handlers

from memchat import InputError
from memchat.plugin import (
    Bridge,
    ChatQueues,
    Conversation,
    Pending,
    QueueFullError,
    needs_admin,
)
from memchat_slack.messages import conversation_of, is_user_message, to_incoming
from memchat_slack.users import UserCache

EVENT_TYPES = ("message", "channel_deleted", "group_deleted", "channel_id_changed", "user_change")
WORKERS = 16  # I/O-bound: they wait on Slack or on the bridge

Event = Mapping[str, Any]

_logger = logging.getLogger("memchat.slack")


class Relay:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._users = UserCache()
        # They close in reverse order, so that the last events can still queue their replies.
        self._reply_queues = ChatQueues(WORKERS)
        self._event_queues = ChatQueues(WORKERS)
        bridge.before_close(self._reply_queues.close)
        bridge.before_close(self._event_queues.close)

    def enqueue_event(self, event: Event, context: BaseContext) -> Pending[None] | None:
        """The result completes when the event is stored. If it fails, Slack must redeliver."""
        if event["type"] == "user_change":
            self._users.invalidate_user(context, event["user"]["id"])
            return None
        channel = event.get("channel") or event["old_channel_id"]
        conversation = conversation_of(context, channel, event.get("channel_type") == "im")

        def store_event() -> None:
            try:
                self._dispatch_event(event, conversation, context)
            except InputError as error:  # a redelivery would fail again
                _logger.error("rejected an event in %s: %s", conversation.chat, error)

        return self._event_queues.submit(conversation.chat, store_event)

    def _dispatch_event(
        self, event: Event, conversation: Conversation, context: BaseContext
    ) -> None:
        match event:
            case {"type": "channel_deleted" | "group_deleted"}:
                self._bridge.delete_conversation(conversation).result()
            case {"type": "channel_id_changed", "new_channel_id": channel}:
                self._bridge.move(conversation, conversation_of(context, channel)).result()
            # A deleted message that has a thread is reported as changed into a tombstone.
            case {"deleted_ts": key} | {"message": {"subtype": "tombstone", "ts": key}}:
                self._bridge.delete(conversation, [key]).result()
            case {"subtype": "message_changed", "message": message}:
                # A link preview or a new thread reply is a change too.
                if message.get("text") != event.get("previous_message", {}).get("text"):
                    self._store_message(message, conversation, context, is_edit=True)
            case _:
                self._store_message(event, conversation, context, is_edit=False)

    def _store_message(
        self, message: Event, conversation: Conversation, context: BaseContext, is_edit: bool
    ) -> None:
        if not is_user_message(message):
            return
        client = _create_sync_client(context)
        # Apps' posts have a bot_id even when they use a person's token, so only the user tells.
        fetch_user = partial(
            self._users.fetch_user, client, context, default_is_bot=bool(message.get("bot_id"))
        )
        parse_message = partial(to_incoming, message, conversation, context.bot_user_id, fetch_user)
        incoming = parse_message()
        if is_edit:
            self._bridge.edit(incoming).result()
            return
        # A cached name is acceptable, but a cached role is not.
        if not conversation.private and needs_admin(incoming.text, addressed=incoming.addressed):
            self._users.invalidate_user(context, message["user"])
            sender = replace(incoming.sender, is_admin=parse_message().sender.is_admin)
            incoming = replace(incoming, sender=sender)
        receipt = self._bridge.accept(incoming)
        receipt.stored.result()
        send_reply = partial(_send_reply, client, message, conversation, receipt.reply)
        try:
            self._reply_queues.submit(conversation.chat, send_reply, dependency=receipt.reply)
        except QueueFullError as error:
            _logger.error("dropped a reply in %s: %s", conversation.chat, error)


def _send_reply(
    client: WebClient, message: Event, conversation: Conversation, reply: Pending[str | None]
) -> None:
    try:
        if text := reply.result():
            client.chat_postMessage(
                channel=message["channel"],
                thread_ts=message.get("thread_ts", None if conversation.private else message["ts"]),
                text=text,
                mrkdwn=False,
                link_names=False,
                unfurl_links=False,
                unfurl_media=False,
            )
    except Exception:  # the event is acknowledged, so Bolt's error handler cannot receive this
        _logger.exception("cannot reply in %s", conversation.chat)


def _create_sync_client(context: BaseContext) -> WebClient:
    """The app's client may be asynchronous, which worker threads cannot use."""
    app_client = context["client"]
    return WebClient(
        app_client.token,
        app_client.base_url,
        ssl=app_client.ssl,
        proxy=app_client.proxy,
        team_id=context.team_id,
        retry_handlers=all_builtin_retry_handlers(),
    )
