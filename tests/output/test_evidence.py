import pytest


def ask_after_erasure(chat, reply, speaker):
    fact = chat.remember("My PIN is 4821", "Ana")
    chat.remember("Is my PIN 4821?", "Ana")
    chat.remember(reply, speaker)
    chat.forget(fact.id)
    return chat.ask("What is my PIN?", "Ana")


@pytest.mark.parametrize(
    ("reply", "speaker"),
    [
        ("thanks", "Ana"),
        ("ok", "Ana"),
        ("I need it for the bank.", "Ana"),
        ("thanks", "Ben"),
        ("good morning", "Ben"),
        ("Why do you ask?", "Ben"),
        ("lol", "Ben"),
    ],
)
def test_a_question_without_a_real_reply_is_not_evidence(chat, reply, speaker):
    assert ask_after_erasure(chat, reply, speaker).answer is None


@pytest.mark.parametrize("reply", ["yes", "Yes it is."])
def test_a_question_that_another_speaker_confirms_is_evidence(chat, reply):
    assert ask_after_erasure(chat, reply, "Ben").answer == "4821"


def test_an_assistants_reply_to_a_forgotten_message_is_not_evidence(chat):
    fact = chat.remember("The shed code is 4821.", "Ana")
    echo = chat.remember("Got it, the shed code is 4821.", role="assistant")
    chat.remember("When does the ferry leave?", "Ana")
    chat.remember("The ferry leaves at 9:40.", role="assistant")
    chat.forget(fact.id)
    assert chat.ask("What is the shed code?", "Ana").answer is None
    assert echo not in chat.recall("shed code")
    assert echo in chat.history()
    assert chat.ask("When does the ferry leave?", "Ana").answer == "9:40"
