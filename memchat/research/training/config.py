"""The recipe of the default network, read from a TOML file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import cattrs

from memchat.errors import MemChatError
from memchat.networks.default.config import DefaultConfig
from memchat.research.datasets.files import read_text

DEFAULT_RECIPE = Path(__file__).with_name("default.toml")


@dataclass(frozen=True)
class DistillationConfig:
    steps: int
    tokens_per_batch: int
    learning_rate: float
    task_weight: float  # of the auxiliary heads' loss


@dataclass(frozen=True)
class AdapterConfig:
    steps: int
    tokens_per_batch: int
    learning_rate: float
    rank: int


@dataclass(frozen=True)
class DataConfig:
    small_talk_messages: int
    large_chat_messages: int
    squad_paragraphs: int
    babi_stories: int  # of each task, with more for the harder ones
    classifier_utterances: int  # at most; each is encoded once
    template_questions: int  # how many times each template is filled in


@dataclass(frozen=True)
class Recipe:
    network: DefaultConfig
    data: DataConfig
    distillation: DistillationConfig
    adapter: AdapterConfig
    classifier_steps: int
    answer_threshold: float


def read_recipe(path: Path = DEFAULT_RECIPE) -> Recipe:
    try:
        converter = cattrs.Converter(forbid_extra_keys=True)
        return converter.structure(tomllib.loads(read_text(path)), Recipe)
    except tomllib.TOMLDecodeError as error:
        raise MemChatError(f"{path}: {error}") from None
    except cattrs.BaseValidationError as error:
        raise MemChatError(f"{path}: {'; '.join(cattrs.transform_error(error))}") from None
