import os

from discord.ext import commands

from memchat_discord import MemoryCog, intents


class Bot(commands.Bot):
    async def setup_hook(self) -> None:
        await self.add_cog(MemoryCog(self, "memory.db"))


Bot("!", intents=intents()).run(os.environ["DISCORD_BOT_TOKEN"])
