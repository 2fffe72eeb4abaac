"""Telegram, Slack, Discord and ChatGPT."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from memchat import MemChatError
from memchat.formats import json_stream
from memchat.forwarding import format_forwarded_text
from tests.formats.files import create_zip, set_zip_flags

SECONDS = 1_711_400_700
AT = datetime.fromtimestamp(SECONDS, UTC)
TEXTS = st.lists(st.text('ab<>&"\\é😀\n ', min_size=1).map(lambda s: f"x{s}x"), max_size=6)
SEEDED = settings(max_examples=40, deadline=None, database=None)


def create_telegram_message(id_, text, **fields):
    common = {"type": "message", "date": "2024-03-25T23:05:00", "date_unixtime": str(SECONDS)}
    return {"id": id_, **common, "from": "Ana", "from_id": "user7", "text": text} | fields


def create_slack_zip(days, prefix=""):
    files = {
        "users.json": [
            {"id": "U1", "name": "ana", "profile": {"real_name": "Ana Lima"}},
            {"id": "U2", "name": "deploys", "is_bot": True},
        ],
        "channels.json": [{"id": "C1", "name": "general"}],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        **days,
    }
    return create_zip({prefix + name: content for name, content in files.items()})


def create_slack_message(text, **fields):
    return {"type": "message", "user": "U1", "ts": f"{SECONDS}.000000", "text": text} | fields


def create_discord_export(*messages):
    author = {"id": "7", "name": "ana_l", "nickname": "Ana", "isBot": False}
    common = {"type": "Default", "timestamp": "2024-03-25T23:05:00+02:00", "author": author}
    return {
        "guild": {"id": "1", "name": "Club"},
        "channel": {"id": "2", "name": "general"},
        "messages": [{"id": str(n), **common, **message} for n, message in enumerate(messages)],
    }


def create_chatgpt_node(parent, role, *parts, kind="text", **fields):
    content = {"content_type": kind, "parts": parts}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


@seed(7)
@SEEDED
@given(TEXTS, st.booleans())
def test_generated_texts_round_trip_in_each_format(read_export, texts, sort_keys):
    def escape_slack_text(text):
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    texts = ["first", *texts]
    rich = [[text[:1], {"type": "bold", "text": text[1:]}] for text in texts]
    nodes = {
        f"n{n}": create_chatgpt_node(f"n{n - 1}", "user", text) for n, text in enumerate(texts)
    }
    files = [
        {
            "name": "A",
            "id": 1,
            "messages": [create_telegram_message(n, text) for n, text in enumerate(rich)],
        },
        create_discord_export(*({"content": text} for text in texts)),
        [{"create_time": SECONDS, "mapping": nodes, "current_node": f"n{len(texts) - 1}"}],
    ]
    results = [read_export("a.json", json.dumps(file, sort_keys=sort_keys))[0] for file in files]
    day = [create_slack_message(escape_slack_text(text)) for text in texts]
    results.append(read_export("a.zip", create_slack_zip({"general/2024-03-25.json": day}))[0])
    for messages in results:
        assert [(message.text, message.at) for message in messages] == [
            (text, AT) for text in texts
        ]


def test_reads_a_telegram_account_export(read_export, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_ITEM_CHARACTERS", 200_000)
    link = ["see ", {"type": "text_link", "text": "this", "href": "https://example.org"}]
    family = [
        {"id": 1, "type": "service", "action": "create_group", "text": ""},
        create_telegram_message(2, link),
        create_telegram_message(3, "", photo="(File not included.)"),
        create_telegram_message(4, "the caption", photo="a.jpg", **{"from": None}),
    ]
    chats = [
        {"type": "saved_messages", "id": 7, "messages": [create_telegram_message(1, "a note")]},
        {"name": "Quiet", "id": 8, "messages": []},
        {"messages": family, "name": "Family", "id": 9},
        {
            "name": "Bot",
            "type": "bot_chat",
            "id": 5,
            "messages": [create_telegram_message(1, "b", from_id="user5")],
        },
    ]
    left = {"name": "Old", "id": 10, "messages": [create_telegram_message(1, "bye")]}
    contacts = {"list": [{"first_name": "x" * 50}] * 6_000}
    account = {"contacts": contacts, "chats": {"list": chats}, "left_chats": {"list": [left]}}
    messages, skipped = read_export("result.json", account)
    assert [
        (message.conversation.title, message.speaker, message.role, message.text)
        for message in messages
    ] == [
        ("saved messages", "Ana", "user", "a note"),
        ("Family", "Ana", "user", "see this (https://example.org)"),
        ("Family", "Deleted Account", "user", "the caption"),
        ("Bot", "Ana", "assistant", "b"),
        ("Old", "Ana", "user", "bye"),
    ]
    assert (messages[0].speaker_id, skipped) == ("7", ["system notice", "media without text"])


@pytest.mark.parametrize("prefix", ["", "Club Slack export/"])
def test_slack_resolves_users_channels_and_links(read_export, prefix):
    day = [
        create_slack_message("<@U1> has joined the channel", subtype="channel_join"),
        create_slack_message(
            "<@U1> <!here> see <#C1> and <https://example.org/a?b=1&amp;c=2|the plan>"
        ),
        create_slack_message("", files=[{"name": "a.png"}]),
        create_slack_message("from outside", user="W9", user_profile={"real_name": "Guest"}),
    ]
    days = {
        "general/2024-03-25.json": day,
        "D1/2024-03-25.json": [create_slack_message("built", user="U2")],
    }
    messages, skipped = read_export("a.zip", create_slack_zip(days, prefix))
    plan = "@Ana Lima @here see #general and the plan (https://example.org/a?b=1&c=2)"
    assert [
        (message.conversation.title, message.speaker, message.role, message.text)
        for message in messages
    ] == [
        ("Ana Lima, deploys", "deploys", "assistant", "built"),
        ("general", "Ana Lima", "user", plan),
        ("general", "Guest", "user", "from outside"),
    ]
    assert skipped == ["system notice", "media without text"]


def test_discord_keeps_replies_and_skips_notices(read_export):
    messages, skipped = read_export(
        "a.json",
        create_discord_export(
            {"type": "ChannelPinnedMessage", "content": "Pinned a message."},
            {"type": "Reply", "content": "yes"},
            {"content": "", "attachments": [{"fileName": "a.png"}]},
        ),
    )
    assert [(message.speaker, message.speaker_id, message.text) for message in messages] == [
        ("Ana", "7", "yes")
    ]
    assert skipped == ["system notice", "media without text"]


def test_chatgpt_reads_only_user_visible_messages_of_the_active_branch(read_export):
    speech = {"content_type": "audio_transcription", "text": "what is this"}
    cited = (
        'A fern, from \ue200entity\ue202["city","Kew",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    )
    nodes = {
        "root": {"parent": None, "message": None},
        "a": create_chatgpt_node("root", "system", ""),
        "b": create_chatgpt_node(
            "a", "user", {"asset_pointer": "x"}, speech, kind="multimodal_text"
        ),
        "rejected": create_chatgpt_node("b", "assistant", "A palm."),
        "c": create_chatgpt_node("b", "assistant", "search('fern')", recipient="web"),
        "d": create_chatgpt_node("c", "tool", "results"),
        "e": create_chatgpt_node("d", "assistant", kind="thoughts"),
        "f": create_chatgpt_node("e", "assistant", cited, create_time=SECONDS + 0.5),
    }
    tree = {"id": "t", "create_time": SECONDS, "mapping": nodes}
    for current in ("f", None):
        messages, skipped = read_export("conversations.json", [tree | {"current_node": current}])
        assert [(message.role, message.text, message.at.timestamp()) for message in messages] == [
            ("user", "what is this", SECONDS),
            ("assistant", "A fern, from Kew.", SECONDS + 0.5),
        ]
        assert (len(skipped), skipped[-1]) == (5, "edited or regenerated away")


def test_rejects_a_cyclic_chatgpt_tree(read_export):
    nodes = {"a": create_chatgpt_node("b", "user", "x"), "b": create_chatgpt_node("a", "user", "y")}
    with pytest.raises(MemChatError, match="loop"):
        read_export("a.json", [{"mapping": nodes, "current_node": "a"}])


def test_replaces_lone_surrogates(read_export):
    texts = ["cut \ud83d", "\ude00 cut", "😀" * 20_000, r"\ud83d"]
    messages, _ = read_export(
        "a.json", create_discord_export(*({"content": text} for text in texts))
    )
    assert [message.text for message in messages] == ["cut \ufffd", "\ufffd cut", *texts[2:]]


def test_missing_field_and_truncation_errors_name_the_line(read_export):
    text = json.dumps(create_discord_export({"content": "a"}, {"contents": "b"}), indent=1)
    line = text[: text.index('"id": "1",\n   "type"')].count("\n")
    with pytest.raises(MemChatError, match=f"a.json, line {line}: the field 'content' is missing"):
        read_export("a.json", text)
    with pytest.raises(MemChatError, match="a.json, line 20: the JSON is not valid .it ends early"):
        read_export("a.json", "".join(text.splitlines(keepends=True)[:20]))


def read_telegram_texts(read_export, *messages):
    entries, _ = read_export("result.json", {"name": "A", "id": 1, "messages": messages})
    return [entry.text for entry in entries]


def test_telegram_attributes_forwarded_text(read_export):
    assert read_telegram_texts(
        read_export,
        create_telegram_message(1, "I sold my bike", forwarded_from="Ida"),
        create_telegram_message(2, "I won", forwarded_from=None),
        create_telegram_message(3, "I ran", forwarded_from="Ana", forwarded_from_id="user7"),
        create_telegram_message(4, "", forwarded_from="Ida", photo="a.jpg"),
    ) == [format_forwarded_text("I sold my bike", "Ida"), format_forwarded_text("I won"), "I ran"]


def test_telegram_keeps_rich_messages_checklists_venues_and_contacts(read_export):
    def create_text(text):
        return {"type": "plain", "text": text}

    bold = {"type": "bold", "text": create_text("nine")}
    task = {"task_state": "checked", "content": "text", "text": create_text("tent")}
    row = {"cells": [{"text": create_text("Fee")}, {"text": create_text("12")}]}
    blocks = [
        {"type": "heading", "level": 1, "text": create_text("Camp")},
        {"type": "paragraph", "text": {"type": "concat", "text": [create_text("Meet at "), bold]}},
        {"type": "divider"},
        {"type": "list", "kind": "bullet", "items": [task]},
        {"type": "table", "title": {"type": "empty"}, "rows": [row]},
        {"type": "photo", "photo": "a.jpg", "caption": {"text": create_text("the lake")}},
    ]
    rich_message = create_telegram_message(1, "", rich_message={"blocks": blocks})
    del rich_message["text"]
    checklist = {"title": "Pack", "answers": [{"text": "map"}, {"text": ["tor", "ch"]}]}
    contact = {"first_name": "Vet", "last_name": "", "phone_number": "0123"}
    assert read_telegram_texts(
        read_export,
        rich_message,
        create_telegram_message(2, "", todo_list=checklist),
        create_telegram_message(3, "", place_name="Lido", address="1 Pool Rd"),
        create_telegram_message(4, "", contact_information=contact),
        {"id": 5, "type": "unsupported"},
    ) == [
        "Camp\nMeet at nine\n[x] tent\nFee | 12\nthe lake",
        "Pack: map, torch",
        "Lido, 1 Pool Rd",
        "Vet: 0123",
    ]


def test_discord_keeps_forwarded_text(read_export):
    export = create_discord_export(
        {"content": "", "forwardedMessage": {"content": "I quit"}},
        {"content": "look", "forwardedMessage": {"content": "", "embeds": [{"title": "Sale"}]}},
        {"content": "", "forwardedMessage": {"content": "", "attachments": [{}]}},
    )
    messages, skipped = read_export("a.json", export)
    texts = [format_forwarded_text("I quit"), f"look\n{format_forwarded_text('Sale')}"]
    assert ([message.text for message in messages], skipped) == (texts, ["media without text"])


def test_slack_keeps_shared_messages_and_user_token_posts(read_export):
    share = {"is_share": True, "author_id": "U9", "author_name": "Ida", "text": "I &amp; <@U1>"}
    section = {"type": "section", "text": {"type": "mrkdwn", "text": "only in blocks"}}
    app = {"bot_id": "B1", "bot_profile": {"name": "Relay"}}
    day = [
        create_slack_message("fyi", attachments=[share, {"text": "a link preview"}]),
        create_slack_message("", blocks=[section], **app),
        create_slack_message("by token", subtype="bot_message", **app),
        create_slack_message("by the app", user=None, subtype="bot_message", **app),
    ]
    messages, _ = read_export("a.zip", create_slack_zip({"general/2024-03-25.json": day}))
    assert [(message.speaker, message.role, message.text) for message in messages] == [
        ("Ana Lima", "user", f"fyi\n{format_forwarded_text('I & @Ana Lima', 'Ida')}"),
        ("Ana Lima", "user", "only in blocks"),
        ("Ana Lima", "user", "by token"),
        ("Relay", "assistant", "by the app"),
    ]


def test_slack_zip_names_are_utf8_without_the_flag(read_export):
    files = {
        "channels.json": [{"id": "C5", "name": "café-日本"}],
        "café-日本/2024-03-25.json": [create_slack_message("hi")],
    }
    (message,), _ = read_export("a.zip", set_zip_flags(create_slack_zip(files), 0))
    assert (message.conversation.id, message.conversation.title) == ("C5", "café-日本")


def test_slack_enterprise_grid_keeps_teams_apart(read_export):
    files = {"org_users.json": [{"id": "U1", "real_name": "Ana"}]}
    for team in ("east", "west"):
        files[f"teams/{team}/channels.json"] = [{"id": f"C-{team}", "name": "random"}]
        files[f"teams/{team}/random/2024-03-25.json"] = [create_slack_message(team)]
    messages, _ = read_export("a.zip", create_zip(files))
    assert [(message.conversation.id, message.speaker, message.text) for message in messages] == [
        ("C-east", "Ana", "east"),
        ("C-west", "Ana", "west"),
    ]
