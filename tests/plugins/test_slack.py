import threading
from dataclasses import replace

import pytest

from fakes.base import TIMEOUT_SECONDS, Post, Room, User
from fakes.slack import AsyncSlack, Slack, get_ts
from memchat import Chat, MemChatError
from memchat.forwarding import format_forwarded_text

ANA = User("Ana")
ATTIC = "Rosa went to the attic."
ADMIN_ONLY_REPLY = ["Only an admin can do that here."]


@pytest.fixture(scope="module")
def slack(host):
    with host(Slack) as platform:
        yield platform


def push_event(slack, post, **fields):
    slack.wait_until_idle(post.room)
    slack.users[post.user.id] = post.user
    slack.push_event(slack.build_message(post) | slack.build_location(post.room) | fields)
    return slack.wait_until_idle(post.room)


@pytest.mark.parametrize("adapter", [Slack, AsyncSlack])
def test_event_is_not_acknowledged_if_storing_fails(host, adapter, monkeypatch):
    failed = threading.Event()

    def fail_to_store(*_):
        failed.set()
        raise MemChatError("the disk is full")

    post = Post(Room(private=True), ANA, "No listener of the app's takes this.")
    with host(adapter) as slack:
        slack.deliver_post(Post(Room(), ANA, ATTIC))
        with monkeypatch.context() as patch:
            patch.setattr(Chat, "store_messages", fail_to_store)
            event = slack.build_message(post) | slack.build_location(post.room)
            envelope_id = slack.push_event(event, acknowledged=False)
            assert failed.wait(TIMEOUT_SECONDS)
        slack.deliver_post(post)  # the redelivery, which waits for its acknowledgement
        assert slack.list_texts(post.room) == [post.text]
        assert envelope_id not in slack.acknowledged_ids
        assert len(slack.wait_until_idle(post.room)) == 1


def test_replies_go_in_a_thread_except_in_a_direct_conversation(slack):
    group, direct = Post(Room(), ANA, ATTIC, mention=True), Post(Room(private=True), ANA, ATTIC)
    threads = []
    for post in (group, Post(group.room, ANA, ATTIC, mention=True, reply_to=group), direct):
        slack.send(post)
        threads.append(slack.requests[-2].get("thread_ts"))
    assert threads == [get_ts(group), get_ts(group), None]


def test_text_is_stored_as_its_sender_saw_it(slack):
    post = Post(Room(), ANA, "")
    raw = (
        f"<@U{ANA.id}> <!here> <#C1|food> <mailto:a@b.example|a@b.example> "
        "<https://c.example/?d&amp;e> <https://f.example|menu> &amp;lt; &lt;@U1&gt;"
    )
    push_event(slack, post, text=raw)
    assert slack.list_texts(post.room) == [
        "@Ana @here #food a@b.example https://c.example/?d&e menu (https://f.example) &lt; <@U1>"
    ]


def test_notices_and_previews_are_not_messages(slack):
    post = Post(Room(), ANA, ATTIC)
    push_event(slack, post, subtype="channel_join")
    slack.push_change(
        post, slack.build_message(post) | {"attachments": []}, slack.build_message(post)
    )
    slack.wait_until_idle(post.room)
    assert slack.list_texts(post.room) == []


def test_a_mention_that_arrives_as_two_events_is_answered_once(slack):
    post = Post(Room(), ANA, ATTIC, mention=True)
    assert slack.send(post) == ["Noted."]
    event = slack.build_message(post) | slack.build_location(post.room) | {"type": "app_mention"}
    slack.push_event(event, acknowledged=False)  # that is for the app's own listener to do
    assert slack.wait_until_idle(post.room) == []


def test_deleting_the_start_of_a_thread_erases_it(slack):
    post = Post(Room(), ANA, ATTIC)
    slack.send(post)
    tombstone = {
        "subtype": "tombstone",
        "user": "USLACKBOT",
        "ts": get_ts(post),
        "text": "Deleted.",
    }
    slack.push_change(post, tombstone, slack.build_message(post))
    slack.wait_until_idle(post.room)
    assert slack.list_texts(post.room) == []


def test_chat_follows_channel_id_change_and_deletion(slack):
    old, new = Room(), Room()
    slack.send(Post(old, ANA, ATTIC))
    ids = {"old_channel_id": f"C{old.id}", "new_channel_id": f"C{new.id}"}
    slack.push_event({"type": "channel_id_changed"} | ids)
    slack.wait_until_idle(old)
    assert (slack.list_texts(old), slack.list_texts(new)) == ([], [ATTIC])
    slack.push_event({"type": "channel_deleted", "channel": f"C{new.id}"})
    slack.wait_until_idle(new)
    assert slack.list_texts(new) == []


def test_a_former_admin_and_another_workspaces_may_not_clear(slack):
    room, former, guest = Room(), User("Chen", admin=True), User("Dara", admin=True)
    slack.teams[guest] = "T2"
    slack.send(Post(room, former, ATTIC))
    for user in (replace(former, admin=False), guest):
        assert slack.send(Post(room, user, "!memory clear yes")) == ADMIN_ONLY_REPLY


def test_failed_user_lookup_loses_no_message(slack, caplog):
    room, user = Room(), User("Eli", admin=True)
    slack.unavailable_users.add(user)
    slack.send(Post(room, user, ATTIC))
    assert slack.send(Post(room, user, "!memory clear yes")) == ADMIN_ONLY_REPLY
    assert slack.list_texts(room) == [ATTIC]
    assert "missing_scope" in caplog.text


def test_shared_message_is_attributed_to_its_author(slack):
    post = Post(Room(), ANA, "Look.")
    attachments = [
        {
            "is_share": True,
            "author_id": "U1",
            "author_name": "Ben",
            "text": "I have a &lt;cat&gt;.",
        },
        {"is_share": True, "author_id": f"U{ANA.id}", "author_name": "Ana", "text": ATTIC},
        {"title": "A link preview", "text": "A page's summary."},
    ]
    push_event(slack, post, attachments=attachments)
    forwarded = format_forwarded_text("I have a <cat>.", "Ben")
    assert slack.list_texts(post.room) == [f"Look.\n{forwarded}\n{ATTIC}"]


def test_post_made_with_a_user_token_is_stored(slack):
    post = Post(Room(), ANA, ATTIC)
    push_event(slack, post, bot_id="B1", app_id="A1")
    (memory,) = slack.list_memories(post.room)
    assert (memory.text, memory.speaker) == (ATTIC, "Ana")


def test_bot_is_ignored_when_the_user_lookup_fails(slack):
    room, bot = Room(private=True), User("other_bot", bot=True)
    slack.unavailable_users.add(bot)
    assert slack.send(Post(room, bot, ATTIC)) == slack.list_texts(room) == []
