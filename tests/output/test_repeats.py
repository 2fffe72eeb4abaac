import pytest

from memchat import Message

UNRELATED = ["thanks", "My cat is Tom.", "It is raining.", "The bus is the 48."]


@pytest.mark.parametrize("is_erased", [False, True])
@pytest.mark.parametrize(
    ("fact", "repeats", "related"),
    [
        ("My PIN is 4821", ["Is my PIN 4821?", "Noted: 4821."], ["What is my PIN?"]),
        (
            "Thanks. I take sertraline every morning.",
            ["So you take sertraline every morning."],
            ["I take the bus every day."],
        ),
        (
            "We had a long walk by the river today. The spare key is under the flowerpot.",
            ["Is the spare key under the flowerpot?"],
            ["Where is the key?"],
        ),
    ],
)
def test_only_messages_that_contain_the_fact_are_repeats(
    small_bot, fact, repeats, related, is_erased
):
    chat = small_bot.chat("a")
    small_bot.chat("b").remember(fact)
    memory = chat.remember(fact)
    chat.remember_many(map(Message, [*related, *repeats, *UNRELATED]))
    if is_erased:
        chat.forget(memory.id)
    assert [repeat.text for repeat in chat.find_repeats(memory)] == repeats
