"""The output of I, and the input of G."""

from dataclasses import dataclass
from typing import Literal, get_args

from memchat.storage.records import ID_TYPE, Ids, SlotRecord

__all__ = ["BASIC_INTENTS", "ID_TYPE", "INTENTS", "Ids", "Intent", "Slot"]

# In order of priority: an utterance has the first intent that any of its sentences has.
Intent = Literal[
    "forget",
    "asks",
    "remind",
    "tells",
    "clock",
    "unsupported",
    "yesno",
    "help",
    "thanks",
    "farewell",
    "greeting",
    "filler",
]
INTENTS: tuple[Intent, ...] = get_args(Intent)
BASIC_INTENTS = tuple(
    name for name in INTENTS if name not in ("forget", "remind", "clock", "unsupported", "yesno")
)


@dataclass(frozen=True, slots=True)
class Slot(SlotRecord):
    intent: Intent
    intent_probability: float
