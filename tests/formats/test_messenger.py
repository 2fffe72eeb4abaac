from memchat.forwarding import format_forwarded_text
from tests.formats.files import create_zip

MILLISECONDS = 1_711_400_700_000


def encode_as_meta(text):
    return text.encode().decode("latin-1")


def create_message(offset, content=None, **fields):
    message = {"sender_name": encode_as_meta("Åsa Berg"), "timestamp_ms": MILLISECONDS + offset}
    return message | ({"content": encode_as_meta(content)} if content else {}) | fields


def create_thread(*messages, path="inbox/asaberg_1234567890"):
    name = encode_as_meta("Åsa Berg")
    fields = {"participants": [{"name": name}], "title": name, "thread_path": path}
    return fields | {"messages": messages[::-1]}


def test_reads_pages_in_order_and_repairs_the_encoding(read_export):
    thread = "your_instagram_activity/messages/inbox/asaberg_1234567890"
    files = {
        f"{thread}/message_1.json": create_thread(create_message(2, "c"), create_message(2, "d")),
        f"{thread}/message_2.json": create_thread(create_message(1, "b")),
        f"{thread}/message_10.json": create_thread(create_message(0, "smörgås 🥪")),
        f"{thread}/files/list.txt": "an attachment",
        "ads_information/no-data.txt": "You have no data in this section",
    }
    messages, _ = read_export("instagram.zip", create_zip(files))
    assert [message.text for message in messages] == ["smörgås 🥪", "b", "c", "d"]
    assert len({message.id for message in messages}) == 4
    first = messages[0]
    assert (first.speaker, first.conversation.title) == ("Åsa Berg", "Åsa Berg")
    assert first.at.timestamp() == MILLISECONDS / 1000


def test_ids_survive_archiving_and_renaming(read_export):
    (before,), _ = read_export("a.json", create_thread(create_message(0, "a")))
    moved = create_thread(create_message(0, "a"), path="archived_threads/asalind_1234567890")
    (after,), _ = read_export("a.json", moved)
    assert (after.conversation.id, after.id) == (before.conversation.id, before.id)


def test_skips_notices_and_keeps_shared_text(read_export):
    share = {"share_text": "I ran 10k", "original_content_owner": "runner"}
    thread = create_thread(
        create_message(0, "Reacted 😂 to your message "),
        create_message(1, "Åsa named the group Choir."),
        create_message(2, "The call ended.", call_duration=4),
        create_message(3, is_unsent=True),
        create_message(4, "You sent a photo.", photos=[{"uri": "a.jpg"}]),
        create_message(5, "Åsa sent an attachment.", share=share),
        create_message(6, "My landlord sent an attachment."),
    )
    messages, skipped = read_export("message_1.json", thread)
    texts = [format_forwarded_text("I ran 10k", "runner"), "My landlord sent an attachment."]
    assert [message.text for message in messages] == texts
    assert skipped == ["system notice"] * 3 + ["deleted message", "media without text"]


def test_reads_an_encrypted_chat_export(read_export):
    common = {"senderName": "Åsa", "timestamp": MILLISECONDS, "media": [], "type": "text"}
    rows = [common | {"text": "hej då"}, common | {"text": "gone", "isUnsent": True}]
    thread = {"participants": ["Åsa"], "threadName": "Åsa_12", "messages": rows}
    (message,), skipped = read_export("Åsa_12.json", thread)
    assert (message.speaker, message.text, message.conversation.title) == ("Åsa", "hej då", "Åsa")
    assert skipped == ["deleted message"]
