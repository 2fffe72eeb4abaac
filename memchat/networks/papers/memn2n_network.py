"""Adapts a MemN2N to the `Network` interface."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from memchat.input.question import Passage, Question
from memchat.input.slot import ID_TYPE
from memchat.input.words import split_plain_words
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.base import (
    HITS_PER_HOP,
    MAX_CANDIDATES,
    PaperNetworkBase,
    extract_word_ids,
    find_surface_forms,
    select_statements,
)
from memchat.networks.papers.memn2n import MemN2N, MemN2NConfig
from memchat.output.candidates import CandidateSet, merge_term_weights
from memchat.output.retrieval import Hit, Retrieval
from memchat.response.confidence import Response
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot
from memchat.types import Candidate


class MemN2NNetwork(PaperNetworkBase):
    def _load_model(self, checkpoint: Checkpoint) -> None:
        self._closed_answers = list(self._config["closed_answers"])
        self._model = checkpoint.load_module(
            "memn2n", MemN2N(MemN2NConfig(**self._config["shape"]))
        )

    def _serialize_text(self, text: str) -> bytes:
        return self._tokenize_text(text)[0].numpy().astype(ID_TYPE).tobytes()

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[Tensor]:
        slots = self._select_memory(question, index)
        if not slots:
            return Retrieval()
        sentences = [torch.tensor(np.frombuffer(slot.vectors, ID_TYPE)).long() for slot in slots]
        u, attention = self._model(
            self._tokenize_text(question.text), pad_sequence(sentences, True)[None]
        )
        probabilities, indices = attention[0, 0].topk(min(HITS_PER_HOP, len(slots)))
        hops = [
            [Hit(slots[row], probability) for row, probability in zip(*hop, strict=True)]
            for hop in zip(indices.tolist(), probabilities.tolist(), strict=True)
        ]
        return Retrieval(hops, extra_passages=[hit for hop in hops for hit in hop[1:]], state=u)

    def respond(
        self, question: Question, retrieval: Retrieval[Tensor], passages: Sequence[Passage]
    ) -> Response:
        options: dict[str | None, tuple[str | None, tuple[int, ...]]] = {None: (None, ())}
        options |= {text: (text.replace(",", ", "), ()) for text in self._closed_answers}
        options.update(find_surface_forms(passages).items())
        assert retrieval.state is not None
        scores = self._model.score_answers(retrieval.state, self._tokenizer(list(options)))
        probabilities = scores.flatten().softmax(0).tolist()
        ranked = sorted(
            zip(probabilities, options.values(), strict=True), key=lambda pair: -pair[0]
        )
        candidates = [
            Candidate(text, probability, sources) for probability, (text, sources) in ranked
        ]
        best = candidates[0]
        return Response(candidates[:MAX_CANDIDATES], best if best.text else None, best.score)

    def _tokenize_text(self, text: str) -> Tensor:
        return self._tokenizer([" ".join(split_plain_words(text))])

    def _select_memory(self, question: Question, index: SearchIndex) -> list[StoredSlot]:
        """The latest statements, as in the paper, and older ones that the inverted index finds."""
        candidate_set = CandidateSet(index, question, keep_duplicates=True)
        memory_size = self._model.config.memory_size
        candidate_count = 2 * memory_size + 8  # some will be questions
        candidate_set.add_matches(
            merge_term_weights((extract_word_ids(question.text), 1.0)), candidate_count
        )
        matches = select_statements(candidate_set)[: (memory_size + 1) // 2]
        candidate_set.add_slots(index.find_latest(candidate_count))
        newest_first = sorted(
            select_statements(candidate_set), key=lambda slot: slot.write_time, reverse=True
        )
        selected = set(list(dict.fromkeys(matches + newest_first))[:memory_size])
        return [slot for slot in newest_first if slot in selected]
