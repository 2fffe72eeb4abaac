"""The Cog. It only listens, so the bot's own `on_message` and commands run as before."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

import discord
from discord.ext import commands

from memchat.plugin import Bridge, Conversation, Incoming, Store
from memchat_discord.messages import conversation_of, to_incoming

_logger = logging.getLogger("memchat.discord")


def intents() -> discord.Intents:
    """The defaults, and the text of messages that do not mention the bot."""
    return discord.Intents.default() | discord.Intents(message_content=True)


async def setup(bot: commands.Bot) -> None:
    """For `bot.load_extension("memchat_discord")`, with the store in the data directory."""
    await bot.add_cog(MemoryCog(bot))


class MemoryCog(commands.Cog, name="Memory"):
    """Remembers what is said, and answers when asked."""

    def __init__(self, bot: commands.Bot | commands.AutoShardedBot, store: Store = None) -> None:
        self.bot = bot
        self.bridge = Bridge.of(store)
        self._owns_bridge = self.bridge is not store
        self._conversations: set[Conversation] = set()

    async def cog_load(self) -> None:
        if not self.bot.intents.message_content:
            _logger.warning(
                "without the message_content intent, only mentions and DMs are remembered"
            )
        self.bridge.warm_up()

    async def cog_unload(self) -> None:
        # The bot is about to cancel every listener that is still waiting for a lock.
        conversations = list(self._conversations)
        for get_lock in (self.bridge.turn, self.bridge.get_reply_lock):
            for conversation in conversations:
                async with get_lock(conversation):
                    pass
        if self._owns_bridge:
            await asyncio.to_thread(self.bridge.close)

    @commands.command()
    async def memory(self, _: commands.Context[commands.Bot]) -> None:
        """Erase what I remember, or set the time zone. On its own, it lists the choices."""
        # This claims the name under the bot's prefix. `on_message` runs it, in the chat's order.

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        async with self._lock_events(message.channel.id) as conversation:
            receipt = self.bridge.accept(await self._parse_message(message))
            await receipt.stored
        async with self.bridge.get_reply_lock(conversation):
            if reply := await receipt.reply:
                await message.channel.send(
                    reply,
                    reference=message.to_reference(fail_if_not_exists=False),
                    allowed_mentions=discord.AllowedMentions.none(),
                    mention_author=False,
                    suppress_embeds=True,
                )

    # The raw events, because the others fire only for messages that are still in the bot's cache.
    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if event.message.edited_at:  # a pin or a link preview is an update too
            async with self._lock_events(event.channel_id):
                await self.bridge.edit(await self._parse_message(event.message))

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._delete_messages(event.channel_id, [event.message_id])

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._delete_messages(event.channel_id, event.message_ids)

    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        # This erases its threads too. Discord sends no event for the archived ones.
        async with self._lock_events(channel.id) as conversation:
            await self.bridge.delete_conversation(conversation)

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        async with self._lock_events(event.thread_id) as conversation:
            await self.bridge.delete_conversation(conversation)

    async def _delete_messages(self, channel_id: int, message_ids: Iterable[int]) -> None:
        async with self._lock_events(channel_id) as conversation:
            await self.bridge.delete(conversation, map(str, message_ids))

    async def _parse_message(self, message: discord.Message) -> Incoming:
        assert self.bot.user is not None
        incoming = to_incoming(message, self.bot.user.id)
        context = await self.bot.get_context(message)
        if context.command is None:
            return incoming
        if context.command.cog is self:
            return replace(incoming, text="!memory" + context.view.read_rest())
        return replace(
            incoming, text="", addressed=False
        )  # not for memchat; may contain a password

    @asynccontextmanager
    async def _lock_events(self, channel_id: int) -> AsyncIterator[Conversation]:
        conversation = conversation_of(channel_id)
        self._conversations.add(conversation)
        async with self.bridge.turn(conversation):
            yield conversation
