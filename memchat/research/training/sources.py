"""The default network's data, split for training and validation."""

import random
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from memchat.errors import MemChatError
from memchat.inference.config import EncoderConfig
from memchat.input.embeddings import format_prefix
from memchat.input.question_type import QuestionType
from memchat.input.sentences import find_passages
from memchat.input.slot import INTENTS
from memchat.research.datasets import babi
from memchat.research.datasets.chitchat import ChitChat
from memchat.research.datasets.clinc import read_clinc
from memchat.research.datasets.conversation_format import read_conversations
from memchat.research.datasets.conversations import Conversation
from memchat.research.datasets.files import read_text
from memchat.research.datasets.longmemeval import History, read_longmemeval
from memchat.research.datasets.qaconv import drop_unsupported_questions, read_qaconv
from memchat.research.datasets.squad import read_squad
from memchat.research.training.config import DataConfig
from memchat.types import Message

VALIDATION_MODULUS = 16  # one line in this many is held out
BABI_TASK_WEIGHTS = dict.fromkeys(range(1, 15), 1) | {2: 2, 3: 3, 4: 5, 7: 2, 14: 2}
UNTAGGED_SMALL_TALK_COUNT = 5_000
TEMPLATE_TYPES = (
    QuestionType.PLAIN,
    QuestionType.FOLLOW_UP,
    QuestionType.LISTING,
    QuestionType.DURATION,
)


@dataclass
class Split:
    everyday: list[Conversation] = field(default_factory=list)
    long: list[Conversation] = field(default_factory=list)
    life: list[Conversation] = field(default_factory=list)
    public: list[Conversation] = field(default_factory=list)
    utterances: list[tuple[str, str]] = field(default_factory=list)  # with their file's name
    templates: list[tuple[str, QuestionType]] = field(default_factory=list)
    requests: dict[str, list[str]] = field(default_factory=dict)  # CLINC150's, by its intent
    small_talk: list[str] = field(default_factory=list)


@dataclass
class Sources:
    training: Split
    validation: Split
    small_talk: list[Message]  # a prefix of `distractors`
    distractors: list[Message]
    real_chats: list[Conversation]  # Chit-Chat dialogues that have questions
    histories: list[History]


def read_sources(
    corpora_directory: Path, data_directory: Path, config: DataConfig, seed: int
) -> Sources:
    """Whole files are held out, so that validation has its own topics and people."""
    rng = random.Random(seed)
    training, validation = Split(), Split()
    list_path = corpora_directory / "validation.txt"
    validation_paths = {corpora_directory / name for name in read_text(list_path).split()}
    for corpus in ("everyday", "long", "life"):
        for path in sorted((corpora_directory / corpus).glob("*.txt")):
            split = validation if path in validation_paths else training
            getattr(split, corpus).extend(read_conversations(path))
    if not (training.everyday and validation.everyday):
        raise MemChatError(f"{list_path} must name some of everyday/, but not all")
    training.utterances, validation.utterances = _split_lines(
        corpora_directory / "utterances", [*INTENTS, "agree", "decline"]
    )
    training.templates, validation.templates = _split_lines(
        corpora_directory / "questions", TEMPLATE_TYPES
    )
    training.requests = read_clinc(data_directory / "clinc150/data_full.json.gz")
    training.public = _sample_babi(data_directory / "babi/en", config.babi_stories, rng)
    training.public += _sample_squad(
        data_directory / "squad/dev-v2.0.json.gz", config.squad_paragraphs, rng
    )
    training.public += map(
        drop_unsupported_questions, read_qaconv(data_directory / "qaconv/train.json.gz")
    )
    chitchat, real_chats = ChitChat(data_directory / "chitchat/dataset.json.gz", rng), []
    for path in sorted((corpora_directory / "chitchat").glob("*.txt")):
        if path not in validation_paths:
            real_chats += chitchat.read_labeled_dialogues(path)
    distractors = chitchat.sample_messages(
        config.large_chat_messages, {chat.name for chat in real_chats}
    )
    training.small_talk = [message.text for message in distractors[-UNTAGGED_SMALL_TALK_COUNT:]]
    histories = read_longmemeval(data_directory / "longmemeval/train.json.gz")
    small_talk = distractors[: config.small_talk_messages]
    return Sources(training, validation, small_talk, distractors, real_chats, histories)


def read_distillation_texts(
    sources: Sources, data_directory: Path, encoder: EncoderConfig, rng: random.Random
) -> list[str]:
    """Chat, questions and prose, each with the prefix that the encoder gets in use."""
    split = sources.training
    prose = read_squad(data_directory / "squad/train-v1.1.json.gz")
    conversations = (
        2 * (split.everyday + split.long + split.life)
        + split.public
        + sample_at_most(prose, len(prose) // 3, rng)
    )
    chitchat = ChitChat(data_directory / "chitchat/dataset.json.gz", rng)
    messages = chitchat.sample_messages(sys.maxsize, ())
    messages += [message for conversation in conversations for message in conversation.messages]
    messages += [
        turn for history in sources.histories for turn in history.turns if turn.role == "user"
    ]
    questions = [
        text
        for chat in conversations + sources.real_chats
        for label in chat.questions
        for text in label.phrasings
    ]
    questions += [text for texts in split.requests.values() for text in texts]
    return [encoder.query_prefix + text for text in questions] + [
        format_prefix(encoder, message.speaker if rng.random() < 0.8 else None)
        + message.text[start:stop]
        for message in messages
        for start, stop in find_passages(message.text)
    ]


def sample_at_most[Item](items: Sequence[Item], max_count: int, rng: random.Random) -> list[Item]:
    return rng.sample(items, min(max_count, len(items)))


def _split_lines[Label: str](
    directory: Path, labels: Iterable[Label]
) -> tuple[list[tuple[str, Label]], list[tuple[str, Label]]]:
    """Reads one file for each label, and returns its training lines and its validation lines."""
    training: list[tuple[str, Label]] = []
    validation: list[tuple[str, Label]] = []
    for label in labels:
        for line in filter(str.strip, read_text(directory / f"{label}.txt").splitlines()):
            split = training if zlib.crc32(line.encode()) % VALIDATION_MODULUS else validation
            split.append((line, label))
    return training, validation


def _sample_babi(directory: Path, story_count: int, rng: random.Random) -> list[Conversation]:
    stories = []
    for task, weight in BABI_TASK_WEIGHTS.items():
        path = babi.find_task_file(directory, task, "train")
        stories += sample_at_most(babi.read_stories(path), weight * story_count, rng)
    return [babi.add_count_expressions(babi.substitute_entities(story, rng)) for story in stories]


def _sample_squad(path: Path, paragraph_count: int, rng: random.Random) -> list[Conversation]:
    def sample_questions(paragraph: Conversation) -> Conversation:
        labels = [label for label in paragraph.questions if label.answer or rng.random() < 0.3]
        return replace(paragraph, questions=sample_at_most(labels, 4, rng))

    return list(map(sample_questions, sample_at_most(read_squad(path), paragraph_count, rng)))
