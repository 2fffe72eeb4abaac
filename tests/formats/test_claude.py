from datetime import UTC, datetime

PLACEHOLDER = "\n```\nThis block is not supported on your current device yet.\n```"


def create_message(number, sender, text, **fields):
    created_at = f"2024-03-25T21:0{number}:00Z"
    return {"uuid": f"m{number}", "sender": sender, "text": text, "created_at": created_at} | fields


def create_export(*messages):
    return [
        {"uuid": "empty", "name": "", "chat_messages": []},
        {"uuid": "c", "name": "Ferns", "chat_messages": messages},
    ]


def test_reads_text_without_reasoning_or_tool_calls(read_export):
    thinking = {"type": "thinking", "thinking": "Hm."}
    export = create_export(
        create_message(0, "human", "I grow ferns"),
        create_message(1, "assistant", "Hm.Ok", content=[thinking, {"type": "text", "text": "Ok"}]),
        create_message(2, "assistant", "Hm.", content=[thinking]),
        create_message(3, "human", "", attachments=[{"extracted_content": "a report"}]),
        create_message(4, "assistant", f"Done{PLACEHOLDER}"),
    )
    messages, skipped = read_export("conversations.json", export)
    assert [(message.id, message.role, message.speaker, message.text) for message in messages] == [
        ("m0", "user", None, "I grow ferns"),
        ("m1", "assistant", "Claude", "Ok"),
        ("m4", "assistant", "Claude", "Done"),
    ]
    assert skipped == ["system prompt, tool call or reasoning", "media without text"]
    assert messages[0].at == datetime(2024, 3, 25, 21, tzinfo=UTC)
    assert (messages[0].conversation.id, messages[0].conversation.title) == ("c", "Ferns")


def test_reads_only_the_newest_branch(read_export):
    export = create_export(
        create_message(0, "human", "I have 3 ferns", parent_message_uuid="root"),
        create_message(1, "assistant", "Three!", parent_message_uuid="m0"),
        create_message(2, "human", "I have 4 ferns", parent_message_uuid="root"),
        create_message(3, "assistant", "Four!", parent_message_uuid="m2"),
    )
    messages, skipped = read_export("conversations.json", export)
    assert [message.text for message in messages] == ["I have 4 ferns", "Four!"]
    assert skipped == ["edited or regenerated away"] * 2
