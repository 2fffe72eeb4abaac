from datetime import UTC, datetime
from itertools import product

import pytest
import torch

from memchat import Message
from memchat.generalization.memory import ChatMemory
from memchat.input.question import Question
from memchat.networks.default.follow_ups import resolve_question
from memchat.networks.default.routing import create_search
from memchat.networks.loading import load_network
from memchat.output.features import collate_features
from memchat.storage.backends import open_store


def add_distractors(chat):
    combinations = product(
        ["Ines", "Kurt", "Bao"], ["mended", "sold", "painted", "lost"], range(40)
    )
    chat.remember_many(
        Message(f"{name} {verb} {n} lobster pots.") for name, verb, n in combinations
    )


def test_cluster_terms_find_a_memory_that_shares_no_word(chat):
    memory = chat.remember("Our physician prescribed antibiotics.")
    add_distractors(chat)
    assert chat.recall("doctor medicine", k=1) == [memory]


@pytest.mark.parametrize(
    ("statement", "question"),
    [
        ("Thandeka plays the bassoon.", "What instrument does our skipper own?"),
        ("Thandeka was born in Durban.", "Which city does our skipper come from?"),
        pytest.param(
            "Thandeka keeps three alpacas.",
            "What animals does our skipper have?",
            marks=pytest.mark.xfail(
                reason="it is a candidate, but the scorer stops first", strict=True
            ),
        ),
    ],
)
def test_a_second_hop_searches_for_the_first_supports_words(chat, statement, question):
    second = chat.remember(statement)
    add_distractors(chat)
    first = chat.remember("Our skipper is Thandeka.")
    reply = chat.ask(question)
    assert {first, second} <= set(reply.evidence)
    assert len(reply.hops) < 5


def test_padding_a_batch_does_not_change_the_scores(chat, db):
    chat.remember_many([Message("The kettle is new."), Message("Bao has the chart.")])
    chat.recall("kettle")
    network, memory = load_network(None), ChatMemory(open_store(db), chat.name)

    def extract_features(text):
        resolved = resolve_question(network.components, Question(text, datetime.now(UTC)))
        with memory.search_transaction(network.encoder_name) as (_, index):
            return create_search(network.components, resolved, index).extract_features()[0]

    short = extract_features("chart?")
    add_distractors(chat)
    long = extract_features("who was it that mended all of those lobster pots")
    unpadded = network.components.scorer(collate_features([short]))[0][0]
    padded = network.components.scorer(collate_features([short, long]))[0][0]
    torch.testing.assert_close(padded[[0, 1, -1]], unpadded, atol=1e-3, rtol=1e-3)
