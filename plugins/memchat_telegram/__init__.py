"""A memory for a python-telegram-bot application."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("telegram"):
    from memchat_telegram.handler import add_memory
    from memchat_telegram.messages import conversation_of
    from memchat_telegram.standalone import run_bot

adapter = Adapter("A Telegram bot, on python-telegram-bot", run_bot)

__all__ = ["adapter", "add_memory", "conversation_of"]
