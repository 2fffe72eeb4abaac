"""Episodes inside a very large chat, where every question has hard negatives. For O only."""

import random
from dataclasses import replace
from datetime import timedelta

from memchat.research.datasets.chitchat import FIRST_DAY
from memchat.research.datasets.conversations import Conversation, replace_words
from memchat.research.datasets.simulator import PEOPLE
from memchat.research.training.augmentation import Episode, build_episode
from memchat.research.training.replay import build_episodes
from memchat.research.training.sources import Sources
from memchat.types import Message

EPISODE_FRACTION = 0.4  # of the short conversations; the other everyday ones become distractors
RENAMED_FRACTION = 0.25  # of those episodes; every long conversation is renamed


def build_large_chat_episodes(
    sources: Sources, rng: random.Random
) -> tuple[list[Episode], list[Message]]:
    """Returns the episodes and the distractors.

    Both contain real and model-written text, so that style does not predict relevance.
    """
    split, everyday, distractors = sources.training, [], list(sources.distractors)
    for conversation in split.everyday:
        if rng.random() < EPISODE_FRACTION:
            is_renamed = rng.random() < RENAMED_FRACTION
            everyday.append(_rename_speakers(conversation, rng) if is_renamed else conversation)
        else:
            distractors += conversation.messages
    long = [_rename_speakers(conversation, rng) for conversation in split.long]
    public = [
        _spread_timestamps(story, rng) for story in split.public if rng.random() < EPISODE_FRACTION
    ]
    episodes = build_episodes(replace(split, everyday=everyday, long=long, public=public), [], rng)
    episodes += [build_episode(chat, rng, store_questions=False) for chat in sources.real_chats]
    return episodes, sorted(distractors, key=lambda message: message.at or FIRST_DAY)


def _rename_speakers(conversation: Conversation, rng: random.Random) -> Conversation:
    """Uses the distractors' speaker names, so that a name does not identify the evidence."""
    speakers = sorted({message.speaker for message in conversation.messages if message.speaker})
    new_names = dict(zip(speakers, rng.sample(PEOPLE, len(speakers)), strict=True))
    return Conversation(
        conversation.name,
        [
            replace(
                message,
                text=replace_words(message.text, new_names),
                speaker=message.speaker and replace_words(message.speaker, new_names),
            )
            for message in conversation.messages
        ],
        [
            replace(
                label,
                phrasings=tuple(replace_words(text, new_names) for text in label.phrasings),
                asker=label.asker and replace_words(label.asker, new_names),
            )
            for label in conversation.questions
        ],
    )


def _spread_timestamps(story: Conversation, rng: random.Random) -> Conversation:
    """Usually so far apart that distractors fall between the story's sentences."""
    interval = timedelta(days=rng.choice([0.00001, 0.00001, 0.3, 3, 20]))
    messages = [
        replace(message, at=FIRST_DAY + index * interval)
        for index, message in enumerate(story.messages)
    ]
    return replace(story, messages=messages)
