"""Turns a labelled conversation into an episode, augmented to resemble real use."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from memchat.research.datasets.conversation_format import TEMPLATE_KINDS
from memchat.research.datasets.conversations import CONTINUATION, Conversation, LabeledQuestion
from memchat.research.training.follow_ups import FIRST_PERSON, generate_follow_up
from memchat.types import Message

FOLLOW_UP = "follow-up"
SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class QueryEvent:
    text: str
    asker: str | None
    at: datetime
    label: LabeledQuestion
    support_keys: list[str]
    is_search: bool = False  # a query for `recall`, which has no answer


Episode = list[Message | QueryEvent]


def build_episode(conversation: Conversation, rng: random.Random, store_questions: bool) -> Episode:
    labels_by_position: dict[int, list[LabeledQuestion]] = {}
    for label in conversation.questions:
        labels_by_position.setdefault(label.position, []).append(label)
    times = [_get_time(message) for message in conversation.messages]
    times.append(times[-1] + timedelta(hours=rng.choice([0.01, 3, 50, 400])))
    episode: Episode = []
    for index, message in enumerate(conversation.messages):
        episode.append(replace(message, key=str(index)))
        # In a corpus with annotations, a label's answer may depend on its exact time.
        fraction = 0 if conversation.annotations else rng.choice([0, 0.7, 0.7])
        default_time = times[index] + (times[index + 1] - times[index]) * fraction
        labels = labels_by_position.get(index + 1, [])
        for label in sorted(labels, key=lambda label: label.at or default_time):
            at, keys = label.at or default_time, [str(support) for support in label.supports]
            event = QueryEvent(rng.choice(label.phrasings), label.asker, at, label, keys)
            episode.append(event)
            if store_questions and label.kind != "forget" and rng.random() < 0.7:  # as `say` does
                text = event.text.replace(CONTINUATION, " ")
                episode.append(Message(text, speaker=event.asker, at=at, key=f"? {len(episode)}"))
    return episode


def build_augmented_episode(
    conversation: Conversation,
    unrelated: Conversation,
    small_talk: Sequence[Message],
    rng: random.Random,
) -> Episode:
    """`unrelated` supplies either distractors or an unanswerable question."""
    conversation = _drop_speaker_names(conversation, rng)
    speakers = list(dict.fromkeys(message.speaker for message in conversation.messages))
    if not conversation.annotations and rng.random() < 0.25:
        conversation = _compress_to_one_session(conversation, rng)
    conversation = _add_follow_ups(conversation, rng)
    episode = build_episode(conversation, rng, store_questions=rng.random() < 0.7)

    distractor_count = rng.choice([0, 0, 20, 60, 200, 400])
    start = rng.randrange(max(1, len(small_talk) - distractor_count))
    distractors = list(small_talk[start : start + distractor_count])
    if (
        distractor_count <= 60 and not conversation.templates and rng.random() < 0.6
    ):  # the same speakers make small talk too
        distractors = [replace(message, speaker=rng.choice(speakers)) for message in distractors]
    # Unannotated plans or tasks from elsewhere would make a schedule's label wrong.
    if not conversation.annotations and rng.random() < 0.25:
        distractors += unrelated.messages
    elif (label := rng.choice(unrelated.questions)).kind not in (
        *TEMPLATE_KINDS,
        "about",
        "forget",
    ):
        label = replace(label, kind="unknown", answer=(), supports=(), program=None)
        episode.append(
            QueryEvent(label.phrasings[0], speakers[0], _get_time(episode[-1]), label, [])
        )
    episode = _insert_distractors(distractors, episode, rng)
    return episode + _generate_keyword_searches(episode, rng)


def _drop_speaker_names(conversation: Conversation, rng: random.Random) -> Conversation:
    """At random, because callers often name no speaker, or no asker."""
    speakers = {message.speaker for message in conversation.messages}
    is_single_user = len(speakers | {label.asker for label in conversation.questions}) == 1
    random_value = rng.random()
    if is_single_user and random_value < 0.45:
        name = conversation.messages[0].speaker or ""
        return replace(
            conversation,
            messages=[replace(message, speaker=None) for message in conversation.messages],
            questions=[
                replace(label, asker=None)
                for label in conversation.questions
                if name not in " ".join(label.phrasings + label.answer)
                or any(name in conversation.messages[index].text for index in label.supports)
            ],
        )
    if random_value > 0.88:
        questions = [
            replace(label, asker=None)
            if is_single_user or not FIRST_PERSON.search(" ".join(label.phrasings))
            else label
            for label in conversation.questions
        ]
        return replace(conversation, questions=questions)
    return conversation


def _add_follow_ups(conversation: Conversation, rng: random.Random) -> Conversation:
    follow_ups = [
        replace(label, kind=FOLLOW_UP, phrasings=(CONTINUATION.join(follow_up),))
        for label in conversation.questions
        if label.kind not in ("when", "list", "count", "forget", "about")
        and not any(CONTINUATION in text for text in label.phrasings)
        and (follow_up := generate_follow_up(label, conversation, rng))
        and CONTINUATION not in follow_up.previous_question
    ]
    return replace(conversation, questions=conversation.questions + follow_ups)


def _compress_to_one_session(conversation: Conversation, rng: random.Random) -> Conversation:
    start, interval = _get_time(conversation.messages[0]), rng.choice([1, 20]) * SECOND
    return Conversation(
        conversation.name,
        [
            replace(message, at=start + index * interval)
            for index, message in enumerate(conversation.messages)
        ],
        [replace(label, at=None) for label in conversation.questions if label.kind != "when"],
    )


def _insert_distractors(
    distractors: list[Message], episode: Episode, rng: random.Random
) -> Episode:
    """In blocks between sessions, so that a reply stays next to the message that it answers."""
    times = [_get_time(event) for event in episode]
    session_starts = [0] + [
        index
        for index in range(1, len(times))
        if times[index] - times[index - 1] > timedelta(hours=8)
    ]
    block_size = -(-len(distractors) // len(session_starts))
    result = list(episode)
    for block, position in reversed(list(enumerate(session_starts))):
        gap_start = times[position - 1] if position else times[0] - timedelta(days=2)
        start = gap_start + (times[position] - gap_start) * rng.choice([0.001, 0.5, 0.5])
        messages = distractors[block * block_size : (block + 1) * block_size]
        result[position:position] = [
            replace(message, at=start + offset * SECOND, key=f"distractor {block} {offset}")
            for offset, message in enumerate(messages)
        ]
    return result


def _generate_keyword_searches(episode: Episode, rng: random.Random) -> list[QueryEvent]:
    """Each query is one or two words that occur in only one message."""
    messages = [event for event in episode if isinstance(event, Message)]
    message_words = [re.findall(r"\w{4,}", message.text.lower()) for message in messages]
    prefix_counts = Counter(word[:4] for words in message_words for word in set(words))
    events = []
    for index in rng.sample(range(len(messages)), min(2, len(messages))):
        unique_words = [word for word in message_words[index] if prefix_counts[word[:4]] == 1]
        if unique_words and (key := messages[index].key):
            text = " ".join(rng.sample(unique_words, min(len(unique_words), rng.choice([1, 1, 2]))))
            label = LabeledQuestion("fact", (text,), (), (), len(messages))
            events.append(
                QueryEvent(text, None, _get_time(episode[-1]), label, [key], is_search=True)
            )
    return events


def _get_time(event: Message | QueryEvent) -> datetime:
    assert event.at is not None
    return event.at
