"""R's training examples: what O retrieved for each question, with variations and hard negatives."""

import random
import re
from dataclasses import dataclass, replace

from sentencepiece import SentencePieceProcessor

from memchat.forwarding import format_forwarded_text
from memchat.input.question import Passage, Question, concatenate_questions
from memchat.input.sentences import find_passages
from memchat.networks.default.network import DefaultNetwork
from memchat.networks.default.routing import route_question
from memchat.research.datasets.conversations import CONTINUATION, LabeledQuestion
from memchat.research.datasets.labels import QUESTION, OperandLabel, ProgramLabel
from memchat.research.datasets.simulator import PEOPLE
from memchat.research.training.durations import rewrite_as_duration
from memchat.research.training.reader_targets import (
    TrainingExample,
    build_example,
    build_target_answer,
)
from memchat.research.training.replay import RetrievalState
from memchat.response.aggregation import PassagePage
from memchat.response.prompt import Prompt
from memchat.types import Memory

SINGLE_FACT_KINDS = ("fact", "paraphrase", "verbatim", "terse", "explain")
# Without their supports these have no answer, where a list or an agenda would be "nothing".
REMOVABLE_KINDS = (*SINGLE_FACT_KINDS, *"when sum duration compare shift chain forget".split())
HARD_KINDS = ("count", "list", "correction", "reply", "terse", "explain", "log-value", "log-yesno")
MAX_PASSAGES = 24


@dataclass(frozen=True)
class ReaderInput:
    question: Question
    passages: list[Passage]
    gold: dict[int, Memory]  # by message index
    label: LabeledQuestion
    pages: tuple[PassagePage, ...] = ()  # all that O returned; `passages` is the first

    def mark_unanswerable(self) -> ReaderInput:
        return replace(self, label=replace(self.label, answer=(), program=None))

    def is_gold(self, passage: Passage) -> bool:
        return passage.memory in self.gold.values()


def collect_reader_inputs(state: RetrievalState, network: DefaultNetwork) -> list[ReaderInput]:
    """Returns one input, or none for a search."""
    if state.event.is_search:
        return []
    retrieval = route_question(network.components, state.resolved, state.index)
    hits = retrieval.supports + retrieval.extra_passages + retrieval.listing
    memories = state.repository.get_by_ids(hit.slot.message_id for hit in hits)
    pages = retrieval.state.load_pages(memories) if retrieval.state else []
    question = retrieval.state.question if retrieval.state else state.resolved.question
    passages = list(pages[0].passages) if pages else []
    return [ReaderInput(question, passages, state.gold, state.event.label, tuple(pages))]


def collect_reader_examples(
    state: RetrievalState, network: DefaultNetwork, tokenizer: SentencePieceProcessor
) -> list[TrainingExample]:
    inputs = []
    for retrieved in collect_reader_inputs(state, network):
        is_hard = retrieved.label.program or retrieved.label.kind in HARD_KINDS
        variants = [_augment_input(retrieved, state) for _ in range(2 if is_hard else 1)]
        for variant in (retrieved, *variants):
            inputs += [_add_gold_passages(variant), *_generate_hard_negatives(variant, state)]
    examples = []
    for item in inputs:
        if 0 < len(item.passages) <= MAX_PASSAGES:
            prompt = Prompt(tokenizer, item.question, item.passages, has_markers=True)
            answer = build_target_answer(item.label, item.gold, prompt)
            examples.append(answer and build_example(prompt, answer, item.label.kind))
    return [example for example in examples if example]


def _augment_input(original: ReaderInput, state: RetrievalState) -> ReaderInput:
    """Returns a second input from one search, with another phrasing and other distractors."""
    rng = state.rng
    passages = [item for item in original.passages if original.is_gold(item) or rng.random() < 0.6]
    if state.gold and rng.random() < 0.7:
        # O returns distractors mostly for unanswerable questions, a shortcut that R must not learn.
        anchor_id = rng.choice(list(state.gold.values())).id
        offsets = [rng.choice([-2, -1, 1, 2]), *rng.sample(range(-12, 25), rng.randint(0, 3))]
        neighbors = state.repository.get_by_ids([anchor_id + offset for offset in offsets])
        passages += [
            Passage(memory, *find_passages(memory.text)[0])
            for memory in neighbors.values()
            if memory not in [passage.memory for passage in passages]
            and not memory.key.startswith("?")
        ]
    return _rephrase_question(replace(original, passages=passages), rng)


def _rephrase_question(original: ReaderInput, rng: random.Random) -> ReaderInput:
    label, question = original.label, original.question
    phrasings = [concatenate_questions(text.split(CONTINUATION)) for text in label.phrasings]
    text = rng.choice([text for text in phrasings if text != question.text] or [question.text])
    text = rng.choice(
        [text, text, text.lower().rstrip("?"), text[0].upper() + text[1:].rstrip("?.") + "?"]
    )
    program = label.program
    if program and program.operator == "date" and (duration := rewrite_as_duration(text, rng)):
        if rng.random() < 0.3:
            time, now = program.operands[0], OperandLabel(QUESTION)
            start, end = (time, now) if "ago" in duration.lower() else (now, time)
            unit = "days" if "many days" in duration.lower() else "any"
            text, program = duration, ProgramLabel(unit, (start, end._replace(connector="to")))
    elif rng.random() < 0.15:
        text = _add_typo(text, rng)
    return replace(
        original, question=replace(question, text=text), label=replace(label, program=program)
    )


def _add_typo(text: str, rng: random.Random) -> str:
    if not (words := list(re.finditer(r"\b[a-z]{5,}\b", text))):
        return text
    word = rng.choice(words)
    index = rng.randrange(word.start() + 1, word.end() - 1)
    replacement = rng.choice([text[index + 1], text[index + 1] + text[index]])
    return text[:index] + replacement + text[index + 2 :]


def _add_gold_passages(original: ReaderInput) -> ReaderInput:
    if not original.label.is_answerable:
        return original
    retrieved = {(passage.memory, passage.start) for passage in original.passages}
    missing = [
        Passage(memory, start, stop)
        for memory in original.gold.values()
        for start, stop in find_passages(memory.text)
        if (memory, start) not in retrieved
    ]
    return replace(original, passages=original.passages + missing)


def _generate_hard_negatives(original: ReaderInput, state: RetrievalState) -> list[ReaderInput]:
    """Makes the question unanswerable, by removing its supports or by changing a person in it."""
    label, question, rng = original.label, original.question, state.rng
    if not label.is_answerable or not original.gold:
        return []
    distractors = [passage for passage in original.passages if not original.is_gold(passage)]
    has_answer = any(
        item.lower() in passage.text.lower() for passage in distractors for item in label.answer
    )
    if distractors and not has_answer and label.kind in REMOVABLE_KINDS and rng.random() < 0.1:
        return [replace(original, passages=distractors).mark_unanswerable()]
    complete = _add_gold_passages(original)
    speakers = {memory.speaker for memory in original.gold.values()}
    if (
        speakers == {question.speaker}
        and re.search(r"\b[Mm]y\b", question.text)
        and not label.program
    ):
        other = rng.choice(PEOPLE)
        if other not in speakers and rng.random() < 0.08:
            question = replace(question, speaker=other, speaker_id=other)
            return [replace(complete, question=question).mark_unanswerable()]
        if label.kind in SINGLE_FACT_KINDS and not has_answer and rng.random() < 0.06:
            return _forward_supports(complete, rng.choice([other, other, None]))
    if label.kind in (*SINGLE_FACT_KINDS, "when", "speaker") and rng.random() < 0.2:
        return _swap_subject(complete, state)
    return []


def _forward_supports(original: ReaderInput, author: str | None) -> list[ReaderInput]:
    """In a forwarded text, "I" is its author and not the asker who forwarded it."""
    passages = []
    for passage in original.passages:
        if original.is_gold(passage):
            if not re.search(r"\b(I|i|[Mm]y)\b", passage.text):
                return []
            text = format_forwarded_text(passage.text, author)
            passage = Passage(replace(passage.memory, text=text), 0, len(text))
        passages.append(passage)
    return [replace(original, passages=passages).mark_unanswerable()]


def _swap_subject(original: ReaderInput, state: RetrievalState) -> list[ReaderInput]:
    """Asks about the next speaker what the support's speaker said in the first person."""
    support, *other_supports = original.gold.values()
    reply = state.repository.get_by_ids([support.id + 1]).get(support.id + 1)
    is_first_person = re.search(r"\b(I|i|[Mm]y)\b", support.text)
    if other_supports or not reply or not support.speaker or not is_first_person:
        return []
    text = original.question.text
    if not reply.speaker or reply.speaker in text or reply.speaker in original.label.answer:
        return []
    swapped = re.sub(rf"\b{re.escape(support.speaker)}\b", lambda _: reply.speaker or "", text)
    question = replace(original.question, text=swapped)
    return [replace(original, question=question).mark_unanswerable()] if swapped != text else []
