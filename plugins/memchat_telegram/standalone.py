"""`memchat run telegram`."""

import logging

from telegram import Update
from telegram.error import InvalidToken, TelegramError
from telegram.ext import Application

from memchat import MemChatError
from memchat.plugin import Bridge, read_token
from memchat_telegram.handler import AnyApplication, add_memory

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"

_logger = logging.getLogger("memchat.telegram")


def run_bot(bridge: Bridge) -> None:
    async def add_handlers(application: AnyApplication) -> None:
        add_memory(application, bridge, help_commands=("start", "help"))
        _logger.info("running as %s", application.bot.name)
        if not application.bot.bot.can_read_all_group_messages:
            _logger.warning(
                "privacy mode is on, so the bot reads only the groups where it is an admin; "
                "turn it off with /setprivacy at @BotFather, then add the bot to each group again"
            )

    application = (
        Application.builder().token(read_token(TOKEN_VARIABLE)).post_init(add_handlers).build()
    )
    try:
        application.run_polling(allowed_updates=[Update.MESSAGE, Update.EDITED_MESSAGE])
    except InvalidToken:  # whose message holds the token
        raise MemChatError(f"Telegram refused the token in {TOKEN_VARIABLE}") from None
    except TelegramError as error:
        raise MemChatError(f"cannot reach Telegram ({error})") from None
