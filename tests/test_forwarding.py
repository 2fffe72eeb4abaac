import pytest

from memchat.forwarding import format_forwarded_text


@pytest.mark.parametrize("author", ["Carla", None])
def test_forwarded_text_is_not_the_forwarders_own_fact(bot, author):
    chat = bot.chat("family")
    for text in ("I am allergic to nuts.", "The gate code is now 7314."):
        chat.remember(format_forwarded_text(text, author), speaker="Ana")
    assert chat.ask("What am I allergic to?", speaker="Ana").answer is None
    assert chat.ask("What is the gate code?", speaker="Ana").answer == "7314"
    if author:
        assert chat.ask("What is Carla allergic to?", speaker="Ana").answer == "nuts"
