"""Connects the default network's stages to the `Network` interface."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from memchat.generalization.fingerprint import compute_text_fingerprint
from memchat.input.question import Passage, Question, StatementAnalysis
from memchat.input.sentences import MAX_PASSAGE_CHARACTERS
from memchat.input.slot import Slot
from memchat.input.tagging import Tag
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.components import INTENT, QUANTIZER, TAGGER, Components
from memchat.networks.default.config import DefaultConfig, read_default_config
from memchat.networks.default.encoding import encode_memories
from memchat.networks.default.follow_ups import resolve_question
from memchat.networks.default.routing import ReaderTask, create_search, route_question
from memchat.output.retrieval import Hit, Retrieval
from memchat.response.aggregation import read_pages
from memchat.response.confidence import Response, select_answer, select_listing
from memchat.storage.interface import SearchIndex
from memchat.types import Memory

# A yes erases, so it must be clear. A longer message says more than yes, and must be stored.
MIN_AGREEMENT_PROBABILITY, MAX_AGREEMENT_WORDS = 0.7, 12
# A list call cannot say "I don't know", and a proposed erasure is checked by its requester.
PROPOSAL_THRESHOLD = 0.05


class DefaultNetwork:
    """A `Network` whose state is the task for its reader. Training passes its own `config`."""

    def __init__(
        self, checkpoint: Checkpoint, config: DefaultConfig | None = None, use_adapter: bool = True
    ) -> None:
        self._checkpoint = checkpoint
        self.config = config or read_default_config(checkpoint)
        self.components = Components(checkpoint, self.config, use_adapter)

    @cached_property
    def encoder_name(self) -> str:
        names = [QUANTIZER, INTENT, *[TAGGER] * self.config.has_tagger]  # each fits one encoder
        fingerprint = self._checkpoint.compute_fingerprint(
            [f"{name}.safetensors" for name in names],
            settings=repr((self.config.encoder, self.config.intents)),
        )
        return f"default {fingerprint} {compute_text_fingerprint()}"

    def warm_up(self) -> None:
        self.components.load_all()

    def encode(self, memories: Sequence[Memory]) -> list[list[Slot]]:
        return encode_memories(self.components, memories)

    @property
    def can_list_schedules(self) -> bool:
        return self.config.has_tagger and self.config.reader.has_markers

    def analyze_statement(self, memory: Memory) -> StatementAnalysis:
        if not (tagger := self.components.tagger):
            return StatementAnalysis()
        (encoded,) = self.components.word_encoder.encode_passages([memory.text], [memory.speaker])
        mentions = tagger.select_time_mentions(memory.text, encoded)
        periods = (
            item.resolve(memory.at.date()) for item in mentions if item.direction == "future"
        )
        is_agreement = tagger.predict_tags(encoded)[Tag.AGREEMENT] >= MIN_AGREEMENT_PROBABILITY
        return StatementAnalysis(
            is_agreement and len(encoded.word_ids) <= MAX_AGREEMENT_WORDS,
            tuple(filter(None, periods)),
        )

    def split_questions(self, text: str) -> list[str]:
        if not self.components.tagger or len(text) > MAX_PASSAGE_CHARACTERS:
            return [text]
        (encoded,) = self.components.word_encoder.encode_queries([text])
        return self.components.tagger.split_questions(text, encoded)

    def rank(self, question: Question, index: SearchIndex, message_count: int) -> list[Hit]:
        resolved = resolve_question(self.components, question)
        search = create_search(self.components, resolved, index, message_count)
        return search.rank_candidates(self.components.scorer)

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[ReaderTask]:
        return route_question(self.components, resolve_question(self.components, question), index)

    def respond(
        self, question: Question, retrieval: Retrieval[ReaderTask], passages: Sequence[Passage]
    ) -> Response:
        task, calibration = retrieval.state, self.config.calibration
        assert task is not None and calibration is not None
        pages = task.load_pages({passage.memory.id: passage.memory for passage in passages})
        results = read_pages(self.components.reader, task.question, pages)
        if task.is_listing:
            return select_listing(results, passages)
        if task.question.mode != "answer":
            calibration = replace(calibration, threshold=PROPOSAL_THRESHOLD)
        return select_answer(results, calibration)
