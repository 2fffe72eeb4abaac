from datetime import datetime

from memchat.research.evaluation.runner import ModelSpec, create_temporary_bot


def test_one_hop_takes_one_support():
    with create_temporary_bot(ModelSpec(ablation="hops")) as bot:
        chat = bot.chat("a")
        chat.remember("The deeds are in the green trunk.")
        chat.remember("I carried the green trunk down to the cellar.")
        assert len(chat.ask("Where are the deeds?").hops) == 1


def test_without_write_time_a_message_loses_its_day():
    with create_temporary_bot(ModelSpec(ablation="write-time")) as bot:
        chat = bot.chat("a")
        chat.remember("I flew to Quito today.", at=datetime(2020, 1, 1))
        reply = chat.ask("When did I fly to Quito?", at=datetime(2040, 6, 6, 12))
        assert reply.answer == "6 June 2040"
