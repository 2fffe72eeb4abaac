"""What the pipeline needs of a network."""

from collections.abc import Sequence
from typing import Protocol

from memchat.input.question import Passage, Question, StatementAnalysis
from memchat.input.slot import Slot
from memchat.output.retrieval import Hit, Retrieval
from memchat.response.confidence import Response
from memchat.storage.interface import SearchIndex
from memchat.types import Memory


class Network[State](Protocol):
    """Every method is thread-safe. `State` is what `retrieve` passes to `respond`."""

    @property
    def encoder_name(self) -> str:
        """Names this network's index in a store. It changes whenever `encode` would."""

    def encode(self, memories: Sequence[Memory]) -> list[list[Slot]]:
        """I: at least one slot for each message."""

    @property
    def can_list_schedules(self) -> bool:
        """Whether it answers a question whose mode is "events" or "tasks"."""

    def analyze_statement(self, memory: Memory) -> StatementAnalysis:
        """I: what a reply to a short message needs to know."""

    def split_questions(self, text: str) -> list[str]:
        """I: the questions in one line, at least one."""

    def rank(self, question: Question, index: SearchIndex, message_count: int) -> list[Hit]:
        """O, in one hop: slots that cover `message_count` messages, best first."""

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[State]:
        """O, in as many hops as it takes."""

    def respond(
        self, question: Question, retrieval: Retrieval[State], passages: Sequence[Passage]
    ) -> Response:
        """R. `passages` holds the text of the supports, then of the extra passages."""

    def warm_up(self) -> None:
        """Loads whatever the first question would otherwise wait for."""
