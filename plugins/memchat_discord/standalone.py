"""`memchat run discord`."""

import logging

import discord
from discord.ext import commands

from memchat import MemChatError
from memchat.plugin import Bridge, read_token
from memchat_discord.cog import MemoryCog, intents

TOKEN_VARIABLE = "DISCORD_BOT_TOKEN"

_logger = logging.getLogger("memchat.discord")


class _Bot(commands.Bot):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__("!", intents=intents(), help_command=None, max_messages=None)
        self._bridge = bridge

    async def setup_hook(self) -> None:
        await self.add_cog(MemoryCog(self, self._bridge))
        _logger.info("running as %s", str(self.user))

    async def on_message(self, message: discord.Message, /) -> None:
        """There are no commands to run, and discord.py would log each "!word" that is not one."""


def run_bot(bridge: Bridge) -> None:
    token = read_token(TOKEN_VARIABLE)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # voice is unused
    try:
        _Bot(bridge).run(token, log_handler=None)
    except discord.LoginFailure:
        raise MemChatError(f"Discord refused the token in {TOKEN_VARIABLE}") from None
    except discord.PrivilegedIntentsRequired:
        raise MemChatError(
            "turn on the Message Content intent, on the Bot page of Discord's developer portal"
        ) from None
    except (discord.DiscordException, OSError) as error:
        raise MemChatError(f"cannot reach Discord ({error})") from None
