from datetime import UTC, datetime, timedelta

import pytest
import torch
from transformers import T5ForConditionalGeneration

from memchat import Memory
from memchat.inference import pretrained
from memchat.inference.config import FLAN_T5_BASE, ReaderConfig
from memchat.inference.downloads import locate_models
from memchat.input.question import Passage, Question
from memchat.response.grammar import Answer, AnswerGrammar, AnswerSegment
from memchat.response.markers import QUESTION_TOKEN_ID
from memchat.response.prompt import MAX_PROMPT_TOKENS, Prompt
from memchat.response.reader import Reader

NOW = datetime(2030, 5, 5, tzinfo=UTC)
LIGATURE = "\ufdfa"  # NFKC expands it to 18 characters
LONG_QUESTION = LIGATURE * 1970 + " Where is the key?"


@pytest.fixture(scope="module")
def tokenizer():
    return pretrained.load_reader_tokenizer(ReaderConfig())


@pytest.fixture(scope="module")
def reader(tokenizer):
    return Reader(pretrained.load_t5(ReaderConfig(), torch.float32), tokenizer, has_markers=False)


def create_passages(*texts, speaker="Zoë", interval=timedelta()):
    return [
        Passage(Memory(index, text, speaker, "z", "user", NOW + index * interval, ""), 0, len(text))
        for index, text in enumerate(texts, 1)
    ]


def traverse_trie(grammar, token_ids):
    nodes = [grammar.create_root()]
    for token_id in token_ids:
        nodes.append(nodes[-1].children[token_id])
    return nodes


@pytest.mark.parametrize("has_markers", [False, True])
@pytest.mark.parametrize(
    ("question", "speaker", "texts"),
    [
        (LONG_QUESTION, "Zoë", []),
        ("Where is the key?", "Zoë", [LIGATURE * 400] * 12),
        ("Where is the key?", "Zoë", [f"{LIGATURE} " * 200] * 12),
        ("Where is the key?", LIGATURE * 200, ["hello"] * 12),
        ("Where is the key?", LIGATURE * 200, ["hello"] * 500),
        (LONG_QUESTION, LIGATURE * 200, ["hello"] * 500),
    ],
    ids=["question", "long words", "many words", "speaker names", "many passages", "all at once"],
)
def test_the_prompt_is_capped_and_keeps_the_question_and_best_passage(
    tokenizer, question, speaker, texts, has_markers
):
    texts = ["The key is in the shed.", *texts]
    passages = create_passages(*texts, speaker=speaker, interval=timedelta(days=1))
    prompt = Prompt(tokenizer, Question(question, NOW, speaker, "z"), passages, has_markers)
    assert len(prompt.token_ids) <= MAX_PROMPT_TOKENS
    text = tokenizer.decode(prompt.token_ids)
    assert "The key is in the shed" in text
    assert ("Question from" if has_markers else "5 May 2030. Question from") in text
    assert (QUESTION_TOKEN_ID in prompt.token_ids) == has_markers
    assert text.endswith("Where is the key?")


@pytest.mark.parametrize("has_markers", [False, True])
def test_twelve_full_passages_of_prose_are_not_truncated(tokenizer, has_markers):
    texts = ["We met Ana at the harbour, and she showed us her new boat. " * 6 + "Bye"] * 12
    prompt = Prompt(
        tokenizer, Question("Who has a boat?", NOW), create_passages(*texts), has_markers
    )
    assert [support.words[-1].stop for support in prompt.supports] == [*map(len, texts)]


def test_another_runtime_can_replace_the_model(tokenizer):
    class ScriptedModel:
        def prefill(self, prompt_token_ids):
            return self

        def decode_step(self, inputs):
            preferred = {*tokenizer.encode("shed"), tokenizer.eos_id()}
            return [
                [float(token_id in preferred) for token_id in node.allowed_token_ids]
                for node in inputs
            ]

    reader = Reader(ScriptedModel(), tokenizer, has_markers=False)
    (result,) = reader.rank_programs(Question("Where?", NOW), create_passages("in the shed"))
    candidate = result.to_candidate()
    assert (candidate.text, candidate.score, candidate.sources) == ("shed", 1.0, (1,))


def test_no_candidate_has_a_word_outside_the_evidence(reader):
    question = Question("What is the capital of France?", NOW)
    for candidate in reader.rank_programs(question, create_passages("I like France.")):
        assert "Paris" not in (candidate.text or "")


@torch.no_grad()
def test_tree_decoding_matches_the_reference_decoder(reader):
    question = Question("Where is the anchor?", NOW)
    passages = create_passages("Gus left an anchor behind Marlowe Quay boatyard " + "so " * 150)
    best = reader.rank_programs(question, passages)[0]
    prompt = Prompt(reader.tokenizer, question, passages, has_markers=False)
    grammar = AnswerGrammar(prompt)
    start = passages[0].text.index(best.text)
    word_indices = [
        index
        for index, word in enumerate(prompt.supports[0].words)
        if start <= word.start < start + len(best.text)
    ]
    span = AnswerSegment("span", 0, word_indices[0], word_indices[-1])
    labels = grammar.tokenize_answer(Answer("list", (span,)))

    reference = T5ForConditionalGeneration.from_pretrained(locate_models()[FLAN_T5_BASE])
    logits = reference(torch.tensor([prompt.token_ids]), labels=torch.tensor([labels])).logits[0]
    expected = 1.0
    for row, node, token_id in zip(logits, traverse_trie(grammar, labels), labels, strict=False):
        allowed = list(node.children)
        expected *= row[allowed].softmax(0)[allowed.index(token_id)].item()
    assert best.score == pytest.approx(expected, rel=1e-3)
