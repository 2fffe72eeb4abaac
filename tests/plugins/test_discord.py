import pytest

from fakes.base import SENT_AT, Post, Room, User, wait_until
from fakes.discord import BOT_ROLE, GUILD, Discord, build_user, get_snowflake
from memchat.forwarding import format_forwarded_text
from memchat_discord.messages import escape_markup

ANA, BEN = User("Ana"), User("Ben")
ATTIC = "Rosa went to the attic."


@pytest.fixture(scope="module")
def discord(host):
    with host(Discord) as platform:
        yield platform


def push_event(discord, post, event="MESSAGE_CREATE", **fields):
    discord.wait_until_idle(post.room)  # which also creates the channel
    discord.push_event(event, discord.build_message(post) | fields)
    return discord.wait_until_idle(post.room)


def test_the_bots_commands_run_and_are_not_remembered(discord):
    room = Room(private=True)
    discord.send(Post(room, ANA, ATTIC))
    assert discord.send(Post(room, ANA, "?login hunter2")) == []
    wait_until(lambda: "logged in with hunter2" in discord.handled_texts)
    assert discord.list_texts(room) == [ATTIC]
    assert discord.send(Post(room, ANA, "?memory forget me")) == ["Erased 1 message."]


def test_mentions_become_names_and_the_bots_role_addresses_it(discord):
    post = Post(Room(), ANA, f"<@&{BOT_ROLE}> <@{BEN.id}> went to the attic.")
    assert push_event(discord, post, mentions=[build_user(BEN)], mention_roles=[str(BOT_ROLE)])
    assert discord.list_texts(post.room) == ["@Ben went to the attic."]


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("MESSAGE_CREATE", {"webhook_id": "1"}),
        ("MESSAGE_CREATE", {"type": 18}),  # a notice of a new thread, with its name as the text
        ("MESSAGE_UPDATE", {"pinned": True}),
    ],
)
def test_webhook_system_and_pin_events_are_not_stored(discord, event, fields):
    post = Post(Room(), ANA, ATTIC)
    push_event(discord, post, event, **fields)
    assert discord.list_texts(post.room) == []


def test_a_purge_erases_its_messages(discord):
    room = Room()
    posts = [Post(room, ANA, text) for text in "abc"]
    for post in posts:
        discord.deliver_post(post)
    ids = [get_snowflake(post) for post in posts[:2]]
    discord.push_event("MESSAGE_DELETE_BULK", discord.build_location(room) | {"ids": ids})
    discord.wait_until_idle(room)
    assert discord.list_texts(room) == ["c"]


@pytest.mark.parametrize("event", ["CHANNEL_DELETE", "THREAD_DELETE"])
def test_channel_deletion_erases_its_chat(discord, event):
    room = Room()
    discord.send(Post(room, ANA, ATTIC))
    assert discord.list_texts(room) == [ATTIC]
    discord.push_event(event, discord.build_channel(room) | {"parent_id": str(GUILD)})
    wait_until(lambda: discord.list_texts(room) == [])


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("see https://a.example/b_c_d.", "see <https://a.example/b_c_d>."),
        ("[x](https://a.example)", r"\[x\](<https://a.example>)"),
        ("-# small", r"\-\# small"),
        ("12. March, 3.5 kg", r"12\. March, 3.5 kg"),
        ("<t:0> ||x||", r"\<t:0\> \|\|x\|\|"),
    ],
)
def test_escape(text, escaped):
    assert escape_markup(text) == escaped


def test_channel_deletion_erases_its_archived_threads(discord):
    channel, other_channel = Room(), Room()
    threads = {channel: Room(), other_channel: Room()}
    for parent, thread in threads.items():
        discord.wait_until_idle(parent)
        discord.push_thread("THREAD_CREATE", thread, parent, archived=False)
        discord.send(Post(thread, ANA, ATTIC))
        discord.push_thread("THREAD_UPDATE", thread, parent, archived=True)
    discord.push_event("CHANNEL_DELETE", discord.build_channel(channel))
    wait_until(lambda: discord.list_texts(threads[channel]) == [])
    assert discord.list_texts(threads[other_channel]) == [ATTIC]


@pytest.mark.parametrize("comment", ["", "Look."])
def test_forwarded_text_is_attributed_and_runs_no_command(discord, comment):
    post, text = Post(Room(private=True), ANA, comment), "!memory clear yes"
    snapshot = {"type": 0, "content": text, "embeds": [], "attachments": []}
    snapshot |= {"timestamp": SENT_AT.isoformat(), "edited_timestamp": None}
    reference = {"type": 1, "channel_id": "1", "message_id": "2"}
    push_event(
        discord, post, message_snapshots=[{"message": snapshot}], message_reference=reference
    )
    assert discord.list_texts(post.room) == [f"{comment}\n{format_forwarded_text(text)}".strip()]
