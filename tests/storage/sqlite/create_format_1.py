"""Creates format-1.db.gz. Run it with memchat at commit 2d9c95f: SCRIPT MODEL_DIRECTORY OUTPUT."""

import gzip
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from memchat import MemChat, Message

MESSAGE_COUNT = 600
START = datetime(2030, 1, 1, tzinfo=UTC)


def create_message(number):
    return Message(
        f"my pin is {13000 + number * 7}" + " and so on" * (number % 5),
        speaker=f"Name{number * 37 % MESSAGE_COUNT}x",
        speaker_id=f"id{number * 91 % MESSAGE_COUNT}x",
        key=f"key{number * 53 % MESSAGE_COUNT}x",
        conversation=f"thread{number % 2}",
        at=START + timedelta(minutes=number),
    )


def fill_store(bot):
    chat = bot.chat("many", timezone="UTC")
    chat.remember_many(map(create_message, range(MESSAGE_COUNT)))
    chat.recall("pin")
    chat.forget_many(keys=[create_message(n).key for n in range(MESSAGE_COUNT) if n % 3])
    chat = bot.chat("agent", timezone="Europe/Lisbon")
    chat.set_me("Zoë", "7")
    chat.remember("Rosa went to the attic.", key="import:notes/1")
    chat.remember("So Rosa went to the attic.", key="echo", role="assistant")
    chat.remember_many([Message("Omar went to the barn.", key="kept", edited_at=START)])
    chat.remember("So Omar went to the barn.", key="reply", role="assistant")
    chat.forget(key="import:notes/1")
    chat.forget(chat.remember("the last id").id)


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        with MemChat(Path(directory, "memory.db"), model=sys.argv[1]) as bot:
            fill_store(bot)
        Path(sys.argv[2]).write_bytes(gzip.compress(bot.path.read_bytes(), mtime=0))
