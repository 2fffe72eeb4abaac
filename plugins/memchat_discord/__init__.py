"""A memory for a discord.py bot."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("discord"):
    from memchat_discord.cog import MemoryCog, intents, setup
    from memchat_discord.messages import conversation_of
    from memchat_discord.standalone import run_bot

adapter = Adapter("A Discord bot, as a discord.py Cog", run_bot)

__all__ = ["MemoryCog", "adapter", "conversation_of", "intents", "setup"]
