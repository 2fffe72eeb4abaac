"""`memchat run slack`, in Socket Mode, which needs no public address."""

import logging
import threading
from contextlib import closing

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.error import BoltError
from slack_sdk.errors import SlackApiError

from memchat import MemChatError
from memchat.plugin import Bridge, read_token
from memchat_slack.middleware import add_memory

BOT_TOKEN_VARIABLE = "SLACK_BOT_TOKEN"
APP_TOKEN_VARIABLE = "SLACK_APP_TOKEN"

_logger = logging.getLogger("memchat.slack")


def run_bot(bridge: Bridge) -> None:
    bot_token, app_token = read_token(BOT_TOKEN_VARIABLE), read_token(APP_TOKEN_VARIABLE)
    try:
        # Socket Mode has no signatures to verify.
        app = App(token=bot_token, request_verification_enabled=False)
    except BoltError:
        raise MemChatError(f"Slack refused the token in {BOT_TOKEN_VARIABLE}") from None
    except OSError as error:
        raise MemChatError(f"cannot reach Slack ({error})") from None
    add_memory(app, bridge)
    # A single thread keeps events in order. It waits only for the write to the store.
    with closing(SocketModeHandler(app, app_token, concurrency=1)) as handler:
        try:
            handler.connect()
        except SlackApiError:
            raise MemChatError(f"Slack refused the token in {APP_TOKEN_VARIABLE}") from None
        _logger.info("connected to Slack")
        while not threading.Event().wait(1):  # on Windows, Ctrl-C cannot end a longer wait
            pass
