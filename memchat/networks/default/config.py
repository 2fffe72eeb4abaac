"""The default network's config.json."""

from dataclasses import asdict, dataclass
from typing import Literal

from memchat.inference.config import EncoderConfig, ReaderConfig
from memchat.input.question_type import QuestionType
from memchat.input.slot import Intent
from memchat.networks.checkpoint import Checkpoint
from memchat.output.search import SearchConfig
from memchat.response.confidence import Calibration


@dataclass(frozen=True)
class DefaultConfig:
    """The defaults, nested ones included, describe the networks that memchat 0.1.0 wrote, whose
    files omit these keys. So a new value goes in a network's config.json, never here.
    """

    network: Literal["default"] = "default"
    encoder: EncoderConfig = EncoderConfig()
    reader: ReaderConfig = ReaderConfig()
    cluster_count: int = 4096
    # The classifiers' classes, in the order of their outputs.
    intents: tuple[Intent, ...] = (
        "asks",
        "tells",
        "help",
        "thanks",
        "farewell",
        "greeting",
        "filler",
    )
    question_types: tuple[QuestionType, ...] = (
        QuestionType.PLAIN,
        QuestionType.FOLLOW_UP,
        QuestionType.LISTING,
        QuestionType.DURATION,
    )
    has_tagger: bool = False
    search: SearchConfig = SearchConfig()
    calibration: Calibration | None = None  # None until training has finished


def read_default_config(checkpoint: Checkpoint) -> DefaultConfig:
    config = checkpoint.parse_config(DefaultConfig)
    if config.calibration is None:
        raise checkpoint.create_error("config.json has no 'calibration'")
    return config


def write_default_config(checkpoint: Checkpoint, config: DefaultConfig) -> None:
    checkpoint.write_config(asdict(config))
