"""The shipped network on updates, speakers, hypotheticals, dates and follow-ups."""

from datetime import datetime, timedelta
from itertools import count

import pytest

from memchat import Message

MONDAY = datetime(2030, 4, 8, 9, 0)


@pytest.fixture
def send_messages(chat):
    """Sends lines of the form "Speaker: text", a minute apart, and returns the last reply."""
    minutes = count()

    def send_messages(*lines, day=0):
        for line in lines:
            speaker, text = line.split(": ", 1)
            at = MONDAY + timedelta(days=day, minutes=next(minutes))
            reply = chat.say(text, speaker=speaker, at=at)
        return reply

    return send_messages


def test_an_update_need_share_no_word_with_the_old_fact(send_messages):
    send_messages("Runa: I drive a green Saab.")
    send_messages("Runa: Traded it in, I've got a Dacia these days.", day=40)
    assert "Dacia" in send_messages("Runa: What car do I have?", day=50).answer
    assert "Saab" in send_messages("Runa: What did I drive before?", day=51).answer


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I drink rooibos every morning.", "I've stopped drinking rooibos.", "Do I drink rooibos?"),
        ("I love marzipan.", "Can't stand marzipan any more.", "Do I like marzipan?"),
    ],
)
def test_a_later_no_overrides_a_yes(send_messages, earlier, later, question):
    assert send_messages(f"Runa: {earlier}", f"Runa: {question}").answer == "yes"
    assert send_messages(f"Runa: {later}", f"Runa: {question}", day=30).answer == "no"


def test_an_unrelated_fact_does_not_supersede_another(send_messages):
    send_messages("Runa: My cousin Ferdinand lives in Tromsø.")
    send_messages("Runa: Ferdinand has taken up the oboe.", day=9)
    assert send_messages("Runa: Where does Ferdinand live?", day=10).answer == "Tromsø"


def test_one_persons_fact_does_not_answer_for_another(send_messages):
    send_messages("Runa: My locker is number 208.", "Idris: My shoe size is 44.")
    assert "208" in send_messages("Idris: What is Runa's locker number?").answer
    assert send_messages("Idris: What is my locker number?", day=1).kind == "unknown"


@pytest.mark.parametrize(
    "hypothetical",
    [
        "I wish I lived in Valparaíso.",
        "Maybe one day I'll move to Valparaíso.",
    ],
)
def test_a_wish_or_a_maybe_is_not_a_fact(send_messages, hypothetical):
    send_messages("Runa: I live in Stockport.")
    send_messages(f"Runa: {hypothetical}", day=3)
    assert send_messages("Runa: Where do I live?", day=4).answer == "Stockport"


def test_a_follow_up_depends_on_the_previous_question(send_messages):
    send_messages("Runa: My desk is on the second floor.", "Idris: My desk is in the annexe.")
    send_messages("Runa: They moved my desk to the mezzanine.", day=7)
    assert "mezzanine" in send_messages("Runa: Where is my desk?", day=8).answer
    assert "second floor" in send_messages("Runa: and before that?", day=8).answer
    assert (
        "annexe"
        in send_messages("Runa: Where is my desk?", "Runa: what about Idris's?", day=9).answer
    )


def test_an_imperative_is_a_question_and_a_url_is_returned_verbatim(send_messages):
    send_messages(
        "Runa: The choir rota is at https://rota.example.org/altos?week=3, password to follow."
    )
    reply = send_messages("Runa: Remind me where I can find the choir rota.", day=1)
    assert reply.answer == "https://rota.example.org/altos?week=3"


def test_a_message_can_contain_a_statement_and_a_question(send_messages):
    send_messages("Runa: The fuse wire is in the toffee tin.")
    assert (
        "toffee tin"
        in send_messages("Runa: The plumber is called Osk. Where's the fuse wire?").answer
    )
    assert send_messages("Runa: What is the plumber called?", day=1).answer == "Osk"


def test_what_is_known_of_someone_is_listed(send_messages):
    facts = ["Runa: Idris keeps ferrets.", "Idris: I'm off to Oban in June."]
    send_messages(*facts, "Runa: The bins go out on Fridays.", "Runa: Is Idris a vegan?")
    reply = send_messages("Runa: What do you know about Idris?", day=1)
    assert [f"{memory.speaker}: {memory.text}" for memory in reply.evidence] == facts
    assert reply.text.splitlines() == [f"2030-04-08 {line}" for line in facts]
    assert send_messages("Runa: What do you know about Thaddeus?", day=2).kind == "unknown"


def test_what_i_said_on_a_day_is_listed(send_messages):
    send_messages("Runa: The gutter is leaking.")
    send_messages("Runa: I ordered a ladder.", "Idris: I fixed the gate.", day=1)
    send_messages("Runa: The ladder came.", day=2)
    reply = send_messages("Runa: What did I say yesterday?", day=2)
    assert [memory.text for memory in reply.evidence] == ["I ordered a ladder."]


def test_dates_are_relative_to_the_message_and_durations_to_the_question(send_messages):
    send_messages(
        "Runa: I wormed the goat last Friday.", "Runa: The farrier is coming in two weeks."
    )
    assert send_messages("Runa: When did I worm the goat?", day=200).answer == "5 April 2030"
    assert send_messages("Runa: When is the farrier coming?", day=201).answer == "22 April 2030"
    assert send_messages("Runa: How long ago did I worm the goat?", day=3).answer == "6 days ago"


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="the best candidate is right, but its confidence is too low",
)
def test_a_count_follows_additions_and_losses(send_messages):
    send_messages("Runa: I keep 14 quail.")
    send_messages("Runa: Bought three more quail at the market.", day=10)
    send_messages("Runa: A stoat got two of the quail.", day=20)
    assert send_messages("Runa: How many quail do I have?", day=21).answer == "15"


@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="the assistant's messages match one more query word"
)
def test_a_persons_words_are_recalled_among_an_assistants(chat):
    advice = "Here is tip {} for tuning a harpsichord: keep the harpsichord's strings dry."
    chat.remember_many(Message(advice.format(index), role="assistant") for index in range(150))
    expected = chat.remember("My harpsichord was made in Antwerp.", at=MONDAY.replace(year=2001))
    assert chat.recall("harpsichord tuning", k=3)[0] == expected


def test_two_questions_in_a_line_get_both_answers(send_messages):
    send_messages("Runa: our roofer is Dermot Keane, his van reg is KX19 TLV")
    answer = send_messages("Runa: whos the roofer and whats his van reg", day=3).answer
    assert "Dermot" in answer and "KX19 TLV" in answer


def test_a_search_phrase_is_a_question(send_messages):
    send_messages("Runa: allotment padlock code 6075")
    assert send_messages("Runa: padlock code", day=2).answer == "6075"


def test_the_acknowledgement_echoes_a_planned_day(send_messages):
    assert (
        send_messages("Runa: oboe exam a fortnight today at 2pm").text
        == "Noted: Monday 22 April at 2pm."
    )
    assert "22 April 2030" in send_messages("Runa: when is the oboe exam", day=5).answer


def test_the_date_is_known(send_messages):
    assert send_messages("Runa: what's today's date").answer.startswith("Monday 8 April 2030")


@pytest.mark.parametrize(
    "text",
    [
        "Remind me to ring the chimney sweep on Saturday",
        pytest.param(
            "remind me to bleed the radiators on saturday",
            marks=pytest.mark.xfail(reason="it is classified as a plain statement", strict=True),
        ),
    ],
)
def test_a_reminder_says_that_no_notification_will_come(send_messages, text):
    reply = send_messages(f"Runa: {text}")
    assert reply.kind == "noted"
    assert "Saturday 13 April" in reply.text and "can't send you a notification" in reply.text


@pytest.mark.parametrize("request_text", ["forget that", "please delete my safe combination"])
def test_an_erasure_request_erases_after_a_yes(chat, send_messages, request_text):
    kept = ["the wheelbarrow has a puncture", "tell Idris that the hens are fed"]
    send_messages(*(f"Runa: {text}" for text in kept), "Runa: my safe combination is 51-08-77")
    reply = send_messages(f"Runa: {request_text}")
    assert reply.kind == "confirm"
    assert [memory.text for memory in reply.evidence] == ["my safe combination is 51-08-77"]
    send_messages("Runa: yes")
    assert [memory.text for memory in chat.history()] == kept


@pytest.mark.parametrize(
    "text",
    [
        "don't forget the dog's tablets",
        "I always forget where the fuse box is",
        pytest.param(
            "forget it, ill get a tram",
            marks=pytest.mark.xfail(reason="a dismissal is taken for a request", strict=True),
        ),
    ],
)
def test_other_uses_of_forget_are_stored(send_messages, text):
    assert send_messages("Runa: the hens are fed", f"Runa: {text}").memory is not None


@pytest.mark.xfail(reason="the shipped reader has no computed operators", strict=True)
def test_a_balance_is_computed(send_messages):
    send_messages("Runa: lent Idris £60 for the ferry")
    send_messages("Runa: Idris paid me back £15", day=4)
    assert send_messages("Runa: how much does Idris owe me", day=6).answer == "£45"


@pytest.mark.xfail(reason="the shipped reader has no computed operators", strict=True)
def test_an_agenda_omits_a_cancelled_event(send_messages):
    send_messages("Runa: farrier on the 16th", "Runa: eye test on the 17th at 10am")
    send_messages("Runa: farrier cancelled", day=2)
    assert (
        send_messages("Runa: whats on next week", day=3).answer
        == "eye test, Wednesday 17 April at 10am"
    )
