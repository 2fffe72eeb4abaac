"""What the papers' networks share: the tokenizer, the intent classifier and `recall`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from memchat.generalization.fingerprint import compute_text_fingerprint
from memchat.generalization.inverted_index import compute_idf, compute_terms, count_word_slots
from memchat.input.intent import IntentClassifier, IntentPrediction, compute_sentence_features
from memchat.input.question import Passage, Question, StatementAnalysis
from memchat.input.sentences import find_passages
from memchat.input.slot import ID_TYPE, Ids, Intent, Slot
from memchat.input.words import Span, compute_word_ids, find_words
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.tokenizer import PADDING_ID, SubwordTokenizer
from memchat.output.candidates import CandidateSet, merge_term_weights
from memchat.output.retrieval import Hit
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot
from memchat.types import Memory

TOKENIZER_FILENAME = "pieces.model"
HITS_PER_HOP = 3
MAX_CANDIDATES = 5
# The classifier's outputs in every saved network, so this does not follow `slot.INTENTS`.
INTENT_CLASSES: tuple[Intent, ...] = (
    "asks",
    "tells",
    "help",
    "thanks",
    "farewell",
    "greeting",
    "filler",
)


class TokenIntentClassifier(nn.Module):
    """Classifies a sentence from fixed random embeddings of its tokens."""

    def __init__(self, token_count: int, dimensions: int = 48) -> None:
        super().__init__()
        self.embeddings = nn.Buffer(torch.randn(token_count, dimensions))
        self.classifier = IntentClassifier(dimensions, intents=INTENT_CLASSES)

    def compute_features(self, token_ids: Tensor) -> Tensor:
        mask = token_ids != PADDING_ID
        return compute_sentence_features(self.embeddings[token_ids], mask).unsqueeze(-2)

    def predict_intent(self, token_ids: Tensor) -> IntentPrediction:
        return self.classifier.aggregate_intents(self.classifier(self.compute_features(token_ids)))


class PaperNetworkBase(ABC):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.read_config()
        try:
            model_proto = checkpoint.read_bytes(TOKENIZER_FILENAME)
            self._tokenizer = SubwordTokenizer(model_proto, self._config["pieces"])
            self._load_model(checkpoint)
        except (KeyError, TypeError, RuntimeError) as error:
            raise checkpoint.create_error(f"config.json or {TOKENIZER_FILENAME}: {error}") from None
        classifier = TokenIntentClassifier(self._tokenizer.token_count)
        self._intent_classifier = checkpoint.load_module("intent", classifier)
        kind = self._config["network"]
        filenames = (TOKENIZER_FILENAME, "intent.safetensors", f"{kind}.safetensors")
        fingerprint = checkpoint.compute_fingerprint(filenames)
        self.encoder_name = f"{kind} {fingerprint} {compute_text_fingerprint()}"

    @abstractmethod
    def _load_model(self, checkpoint: Checkpoint) -> None: ...

    @abstractmethod
    def _serialize_text(self, text: str) -> bytes:
        """Returns a slot's `vectors`."""

    def _split_into_slots(self, text: str) -> list[Span]:
        return find_passages(text)

    def _assign_clusters(self, text: str) -> Ids:
        return np.empty(0, ID_TYPE)

    def warm_up(self) -> None:  # noqa: B027
        """The constructor loads everything."""

    can_list_schedules = False

    def analyze_statement(self, memory: Memory) -> StatementAnalysis:
        return StatementAnalysis()

    def split_questions(self, text: str) -> list[str]:
        return [text]

    def encode(self, memories: Sequence[Memory]) -> list[list[Slot]]:
        return [
            [
                self._encode_passage(Passage(memory, *span))
                for span in self._split_into_slots(memory.text)
            ]
            for memory in memories
        ]

    def rank(self, question: Question, index: SearchIndex, message_count: int) -> list[Hit]:
        """By IDF-weighted word overlap, since the model knows only its training vocabulary."""
        candidates = CandidateSet(index, question, keep_duplicates=True)
        word_ids = set(extract_word_ids(question.text).tolist())
        candidates.add_matches(merge_term_weights((word_ids, 1.0)), 4 * message_count)
        frequencies = count_word_slots(index, word_ids)
        idfs = {word_id: compute_idf(frequencies[word_id], index.size) for word_id in word_ids}

        def score_slot(slot: StoredSlot) -> Hit:
            shared_ids = word_ids.intersection(np.frombuffer(slot.words, ID_TYPE).tolist())
            return Hit(slot, sum(idfs[word_id] for word_id in shared_ids) / sum(idfs.values()))

        return sorted(map(score_slot, candidates.slots), key=lambda hit: -hit.score)

    def _encode_passage(self, passage: Passage) -> Slot:
        memory, text = passage.memory, passage.text
        word_ids = extract_word_ids(text)
        return Slot(
            passage.start,
            passage.stop,
            word_ids,
            compute_terms(word_ids, self._assign_clusters(text), memory.speaker, memory.speaker_id),
            self._serialize_text(text),
            *self._intent_classifier.predict_intent(self._tokenizer([text])[0]),
        )


def extract_word_ids(text: str) -> Ids:
    return compute_word_ids(text, find_words(text))


def select_statements(candidates: CandidateSet) -> list[StoredSlot]:
    return [
        slot for slot in candidates.slots if slot.statement_probability > slot.question_probability
    ]


def find_surface_forms(passages: Sequence[Passage]) -> dict[str, tuple[str, tuple[int, ...]]]:
    """Maps each case-folded word to its first occurrence's text and message id."""
    surface_forms: dict[str, tuple[str, tuple[int, ...]]] = {}
    for passage in passages:
        for start, stop in find_words(passage.text):
            word = passage.text[start:stop]
            surface_forms.setdefault(word.casefold(), (word, (passage.memory.id,)))
    return surface_forms
