"""Examples for the question-type classifier: templates filled from the conversations."""

import random
import re
from typing import NamedTuple

from memchat.input.question_type import QuestionType, WordRole
from memchat.input.words import find_words
from memchat.research.training.durations import rewrite_as_duration
from memchat.research.training.follow_ups import NAME
from memchat.research.training.sources import Split, sample_at_most

EXAMPLES_PER_TEMPLATE = 16
MAX_PLAIN_QUESTIONS = 5_000
TIME_EXPRESSIONS = (
    "yesterday|today|this morning|last night|last week|this week|last month|on Monday|on friday|"
    "on Sunday|last Tuesday|two days ago|3 weeks ago|in March|in july|on 4 May|on the 12th|earlier"
).split("|")
_NOUN_PHRASE = re.compile(r"\b(the|my|our) ([a-z]{3,}(?: [a-z]{3,})?)(?=\?|$)")


class QuestionExample(NamedTuple):
    text: str
    type: QuestionType
    word_roles: list[WordRole] | None = None


def build_examples(split: Split, rng: random.Random) -> list[QuestionExample]:
    conversations = split.everyday + split.long
    labels = [label for conversation in conversations for label in conversation.questions]
    texts = [text for label in labels for text in label.phrasings]
    names = sorted({name.removesuffix("'s") for text in texts for name in NAME.findall(text)})
    noun_phrases = sorted(
        {match.groups() for text in texts for match in _NOUN_PHRASE.finditer(text)}
    )
    aggregates = [
        text for label in labels if label.kind in ("list", "count") for text in label.phrasings
    ]
    plain = sample_at_most(sorted(set(texts) - set(aggregates)), MAX_PLAIN_QUESTIONS, rng)
    durations = [
        rewrite_as_duration(label.phrasings[0], rng)
        for label in labels
        if label.kind == "when" and rng.random() < 0.4
    ]
    examples = [QuestionExample(text, QuestionType.PLAIN) for text in plain]
    examples += [QuestionExample(text, QuestionType.AGGREGATE) for text in aggregates]
    examples += [QuestionExample(text, QuestionType.DURATION) for text in durations if text]
    return examples + [
        _fill_template(template, question_type, rng.choice(names), rng.choice(noun_phrases), rng)
        for template, question_type in split.templates
        for _ in range(EXAMPLES_PER_TEMPLATE if "{" in template else EXAMPLES_PER_TEMPLATE // 3)
    ]


def _fill_template(
    template: str,
    question_type: QuestionType,
    name: str,
    noun_phrase: tuple[str, ...],
    rng: random.Random,
) -> QuestionExample:
    """In the intermediate markup, <...> is the subject and [...] is the asker."""
    determiner, noun = noun_phrase
    subjects = [
        f"<{name}>",
        f"<{name}>",
        f"<{noun}>",
        f"<{name}>'s <{noun}>",
        f"[my] <{noun}>" if determiner == "my" else f"{determiner} <{noun}>",
        f"{rng.choice(['the', '[my]'])} <{noun}>",
    ]
    markup = template.format(
        name=f"<{name}>", subject=rng.choice(subjects), when=rng.choice(TIME_EXPRESSIONS)
    )
    if rng.random() < 0.5:
        stripped = markup.rstrip(".?")
        capitalized = stripped[0].upper() + stripped[1:]
        markup = rng.choice([stripped.lower(), f"{stripped.lower()}?", f"{capitalized}?"])
    roles = [
        {"<": WordRole.SUBJECT, "[": WordRole.ASKER}.get(fragment[0], WordRole.OTHER)
        for fragment in re.split(r"(<.*?>|\[.*?\])", markup)
        if re.search(r"\w", fragment)
        for _ in find_words(fragment)
    ]
    has_roles = question_type not in (QuestionType.PLAIN, QuestionType.DURATION)
    return QuestionExample(
        re.sub(r"[<>\[\]]", "", markup), question_type, roles if has_roles else None
    )
