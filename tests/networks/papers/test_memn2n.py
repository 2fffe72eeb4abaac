from dataclasses import replace

import pytest
import torch

from benchmarks.papers.reference import ReferenceLanguageModel, ReferenceMemN2N
from memchat.networks.papers.language_model import LanguageModel, LanguageModelConfig
from memchat.networks.papers.memn2n import MemN2N, MemN2NConfig
from memchat.networks.papers.presets import LANGUAGE_MODEL_PRESETS

QUESTIONS = torch.tensor([[2, 3, 0], [4, 4, 8]])
MEMORIES = torch.tensor([[[5, 6, 7], [2, 2, 0], [0, 0, 0]], [[3, 0, 0], [8, 7, 6], [9, 5, 0]]])
ANSWERS = torch.tensor([[1, 0], [6, 7], [9, 0]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding": "bag", "hops": 1},
        {"encoding": "position as printed"},
        {"tying": "layer-wise", "relu": True},
    ],
)
def test_each_batched_restart_matches_the_reference(options):
    torch.manual_seed(0)
    model = MemN2N(
        MemN2NConfig(6, memory_size=5, token_count=12, sentence_width=4, **options), restart_count=3
    )
    scores = model.score_answers(model(QUESTIONS, MEMORIES)[0], ANSWERS)
    scores.square().sum().backward()
    for restart in range(3):
        reference = ReferenceMemN2N(model, restart)
        expected = reference(QUESTIONS, MEMORIES, ANSWERS)
        expected.square().sum().backward()
        torch.testing.assert_close(scores[restart], expected)
        for table, words in zip(model.tables.grad[restart], reference.word_tables, strict=True):
            torch.testing.assert_close(table[5:], words.grad)
        torch.testing.assert_close(
            model.tables.grad[restart, 1, :5], reference.temporal_tables[1].grad
        )


def test_without_temporal_encoding_order_makes_no_difference():
    def depends_on_order(temporal):
        model = MemN2N(
            MemN2NConfig(6, temporal=temporal, memory_size=5, token_count=12, sentence_width=4)
        )
        states = [
            model(QUESTIONS[1:], memories)[0] for memories in (MEMORIES[1:], MEMORIES[1:].flip(1))
        ]
        return not torch.allclose(*states, atol=1e-6)

    assert depends_on_order(True) and not depends_on_order(False)


def test_banded_attention_matches_a_window_for_each_word():
    torch.manual_seed(0)
    model = LanguageModel(LanguageModelConfig(8, hops=3, memory_size=5, word_count=11))
    reference, text = ReferenceLanguageModel(model), torch.randint(11, (2, 9))
    outputs = model(text[:, :-1], text[:, 5:])
    windows = text.unfold(1, 6, 1).flatten(0, 1)
    expected = reference(windows[:, :-1]).log_softmax(1).gather(1, windows[:, -1:])
    torch.testing.assert_close(outputs.flatten(), expected.flatten())
    (outputs.sum() + expected.sum()).backward()
    for name, weights in model.named_parameters():
        torch.testing.assert_close(weights.grad, reference.weights[name].grad)


def test_copying_gives_a_normalized_causal_distribution():
    config = LANGUAGE_MODEL_PRESETS["copying"].model
    model = LanguageModel(replace(config, memory_size=5, word_count=11, shortlist_size=4)).eval()
    text = torch.tensor([3, 1, 3, 7, 2, 3, 7, 10, 0, 3])
    outputs = model(text[None, :-1], text[None, 5:])[0].exp()
    for probability, window in zip(outputs, text.unfold(0, 6, 1), strict=True):
        distribution = model.predict_next_word(window[:-1])
        torch.testing.assert_close(distribution.sum(), torch.tensor(1.0))
        torch.testing.assert_close(distribution[window[-1]], probability)
