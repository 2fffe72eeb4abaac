"""Labelled utterances for the classifiers, and for the student encoder's auxiliary heads."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from memchat.input.question import concatenate_questions
from memchat.input.question_type import QuestionType, WordRole
from memchat.input.slot import INTENTS, Intent
from memchat.input.tagging import Tag, WordClass
from memchat.input.time.mentions import find_time_mentions
from memchat.research.datasets.conversations import CONTINUATION, Conversation
from memchat.research.datasets.labels import MarkedText, TimeMark
from memchat.research.datasets.simulator import PEOPLE
from memchat.research.training.question_type import build_examples
from memchat.research.training.sources import Split
from memchat.research.training.templates import instantiate_templates

IGNORED = -100  # torch's ignore_index
MAX_OF_ONE_SOURCE = 11_000
SINGLE_LINE_REPEATS = 4
IMPERATIVE = re.compile(r"(remind|tell|give|show|list|send)\b", re.IGNORECASE)
_TAG_OF_ACTION = {"event": Tag.EVENT, "task": Tag.TASK} | dict.fromkeys(
    ("move", "skip", "end"), Tag.UPDATE
)
_TYPE_OF_KIND = {
    "agenda": QuestionType.AGENDA,
    "free": QuestionType.AGENDA,
    "todo": QuestionType.TASKS,
    "duration": QuestionType.DURATION,
    "about": QuestionType.LISTING,
} | dict.fromkeys(
    "sum count list compare log-count log-sum log-last log-first".split(), QuestionType.AGGREGATE
)
_CLINC_LABELS: dict[str, tuple[Intent, QuestionType | None]] = {
    "calendar": ("asks", QuestionType.AGENDA),
    "meeting_schedule": ("asks", None),
    "todo_list": ("asks", QuestionType.TASKS),
    "reminder": ("asks", QuestionType.TASKS),
    "spending_history": ("asks", QuestionType.AGGREGATE),
    "shopping_list": ("asks", None),
    "last_maintenance": ("asks", None),
    "bill_due": ("asks", None),
    "user_name": ("asks", QuestionType.PLAIN),
    "reminder_update": ("remind", None),
    "what_can_i_ask_you": ("help", None),
    "yes": ("yesno", None),
    "no": ("yesno", None),
    "greeting": ("greeting", None),
    "goodbye": ("farewell", None),
    "thank_you": ("thanks", None),
}
_CLINC_UNSUPPORTED = (
    "play_music make_call text timer alarm uber weather translate tell_joke".split()
)


@dataclass(frozen=True)
class Utterance:
    """A label of None is unknown, and contributes no loss."""

    text: str
    intent: Intent | None = None
    question_type: QuestionType | None = None
    tags: dict[Tag, bool] | None = None
    time_marks: tuple[TimeMark, ...] | None = None
    second_question_start: int | None = None
    word_roles: tuple[WordRole, ...] = ()
    speaker: str | None = None
    is_query: bool = False  # the encoder's prefix: a search query's, or a stored passage's

    @property
    def intent_index(self) -> int:
        return IGNORED if self.intent is None else INTENTS.index(self.intent)

    @property
    def question_type_index(self) -> int:
        types = list(QuestionType)
        return IGNORED if self.question_type is None else types.index(self.question_type)

    @property
    def tag_targets(self) -> list[float]:
        return [float((self.tags or {}).get(tag, IGNORED)) for tag in Tag]

    def is_in_time_candidate(self, offset: int) -> bool:
        return any(item.start <= offset < item.stop for item in find_time_mentions(self.text))

    def get_word_class(self, offset: int) -> int:
        """Of the word that starts at `offset`."""
        if offset == self.second_question_start:
            return WordClass.SECOND_QUESTION
        if self.time_marks is None:
            return IGNORED
        for start, stop, direction in self.time_marks:
            if start <= offset < stop:
                return WordClass.PAST_TIME if direction == "past" else WordClass.FUTURE_TIME
        return WordClass.OTHER


def build_utterances(split: Split, rng: random.Random) -> list[Utterance]:
    """Every question comes twice: `say` classifies it as a passage, and searches with a query."""
    life = [item for conversation in split.life for item in _label_life(conversation, rng)]
    utterances = life + _join_questions(life, rng) + list(_label_single_lines(split))
    utterances += [
        Utterance(
            example.text,
            None if example.type == QuestionType.FOLLOW_UP and "?" not in example.text else "asks",
            example.type,
            word_roles=tuple(example.word_roles or ()),
        )
        for example in build_examples(split, rng)
    ]
    for conversations, limit in (
        (split.everyday, 2 * MAX_OF_ONE_SOURCE),
        (split.long + split.public, MAX_OF_ONE_SOURCE // 3),
    ):
        items = [item for conversation in conversations for item in _label_plain(conversation)]
        utterances += rng.sample(items, min(limit, len(items)))
    # Casual talk seldom plans anything that its reader must track.
    untagged = dict.fromkeys((Tag.EVENT, Tag.TASK, Tag.UPDATE), False)
    utterances += [Utterance(text, tags=untagged) for text in split.small_talk]
    encodings = []
    for utterance in (_perturb_style(item, rng) for item in utterances):
        speaker = rng.choice([None, rng.choice(PEOPLE), rng.choice(PEOPLE)])
        if utterance.intent or utterance.tags:
            encodings.append(replace(utterance, speaker=speaker, question_type=None, word_roles=()))
        if utterance.question_type or (
            utterance.intent == "asks" and utterance.time_marks is not None
        ):
            encodings.append(replace(utterance, is_query=True))
    return encodings


def _label_life(conversation: Conversation, rng: random.Random) -> Iterator[Utterance]:
    for index, message in enumerate(conversation.messages):
        actions = [item.action for item in conversation.annotations if item.message == index]
        present = {_TAG_OF_ACTION.get(action) for action in actions}
        tags = {tag: tag in present for tag in Tag if tag != Tag.AGREEMENT or " " in message.text}
        # A question to others asks the bot too, and a reminder has an intent of its own.
        is_unclear = re.search(r"\?|^(who|what|whe|why|how|any)|remind", message.text.lower())
        marks = conversation.time_marks[message.text]
        yield Utterance(message.text, None if is_unclear else "tells", None, tags, marks)
    filled = instantiate_templates(conversation, 2, rng)
    phrasings = [(question.kind, marked) for question, marked in filled] + [
        (question.kind, MarkedText(text, conversation.time_marks[text]))
        for question in conversation.questions
        for text in question.phrasings
    ]
    for kind, (text, marks, _) in phrasings:
        if kind == "forget":
            yield Utterance(text, "forget", tags={Tag.AGREEMENT: False})
        elif CONTINUATION in text:
            first, _, second = text.partition(CONTINUATION)
            yield Utterance(f"{first} {second}", "asks", None, None, marks, len(first) + 1)
            yield Utterance(second, None, _TYPE_OF_KIND.get(kind, QuestionType.PLAIN))
        else:
            # An unanswerable question may be of any type.
            type_ = None if kind == "unknown" else _TYPE_OF_KIND.get(kind, QuestionType.PLAIN)
            yield Utterance(text, "asks", type_, {Tag.AGREEMENT: False}, marks)


def _join_questions(utterances: list[Utterance], rng: random.Random) -> list[Utterance]:
    """Two unrelated questions in one line."""
    questions = [item for item in utterances if item.question_type and item.time_marks is not None]
    joined = []
    for first, second in zip(
        *(rng.sample(questions, len(questions) // 10) for _ in "12"), strict=True
    ):
        if rng.random() < 0.3:
            head, conjunction = (
                concatenate_questions([first.text, ""]),
                rng.choice(["", "and ", "also "]),
            )
        else:
            head, conjunction = first.text.rstrip("?. ") + rng.choice([" ", " ", ", "]), "and "
        tail = conjunction + second.text[0].lower() + second.text[1:]
        shift = len(head + conjunction)
        marks = (
            *(first.time_marks or ()),
            *(
                TimeMark(start + shift, stop + shift, side)
                for start, stop, side in second.time_marks or ()
            ),
        )
        joined.append(Utterance(head + tail, "asks", None, None, marks, len(head)))
    return joined


def _label_plain(conversation: Conversation) -> Iterator[Utterance]:
    """The corpora without annotations."""
    for message in conversation.messages:
        if "?" not in message.text and "remind" not in message.text.lower():
            yield Utterance(message.text, "tells")
    for question in conversation.questions:
        yield from (Utterance(text, "asks") for text in question.phrasings)


def _label_single_lines(split: Split) -> Iterator[Utterance]:
    for text, name in split.utterances * SINGLE_LINE_REPEATS:
        if name in ("agree", "decline"):
            yield Utterance(text, tags={Tag.AGREEMENT: name == "agree"})
            continue
        intent = cast(Intent, name)
        tags = {} if intent in ("yesno", "filler", "forget") else {Tag.AGREEMENT: False}
        yield Utterance(text, intent, tags=tags | ({Tag.TASK: True} if name == "remind" else {}))
    for name, (intent, question_type) in _CLINC_LABELS.items():
        yield from (Utterance(text, intent, question_type) for text in split.requests.get(name, ()))
    for name in _CLINC_UNSUPPORTED:
        yield from (Utterance(text, "unsupported") for text in split.requests.get(name, ())[:50])


def _perturb_style(utterance: Utterance, rng: random.Random) -> Utterance:
    """Varies case and final punctuation, so that a question mark is a hint and not the rule."""
    text = utterance.text
    if rng.random() < 0.15 and len(text.lower()) == len(text):
        text = text.lower()
    bare = text.rstrip(".!?") or text
    if rng.random() < 0.6:
        return replace(utterance, text=text)
    if utterance.intent != "asks":
        text = text if text.endswith("?") else bare + rng.choice(["", "", ".", "!"])
    elif IMPERATIVE.match(text) and rng.random() < 0.7:
        text = f"{bare[0].upper()}{bare[1:]}."
    else:  # a fragment may be a question only because of its mark
        text = bare if len(bare.split()) > 3 and rng.random() < 0.7 else f"{bare}?"
    return replace(utterance, text=text)
