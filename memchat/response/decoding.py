"""Constrained decoding: a best-first search of the answer trie, with speculative tokens."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from memchat.inference.interface import END_TOKEN_ID, START_TOKEN_ID, Decoder, DecoderInput
from memchat.response.grammar import Answer, TrieNode

BEAM_WIDTH = 4
SPECULATIVE_TOKEN_COUNT = 5  # a decoder pass costs about the same for one token as for twenty
MAX_STEPS = 128
PRUNING_RATIO = 0.05  # of the probability of the best finished hypothesis
MIN_PROBABILITY = 1e-5


@dataclass(eq=False)
class _Hypothesis:
    node: TrieNode
    token_id: int
    parent: _Hypothesis | None
    probability: float = 1.0
    input_index: int = -1  # among the decoder's inputs
    drafts: dict[int, _Hypothesis] = field(default_factory=dict)  # speculated children, by token


def decode_answers(decoder: Decoder, root: TrieNode) -> list[tuple[Answer, float]]:
    """Returns the answers that survive pruning and their probabilities, best first."""
    return _BestFirstSearch(decoder, root).find_answers()


class _BestFirstSearch:
    def __init__(self, decoder: Decoder, root: TrieNode) -> None:
        self._decoder = decoder
        self._input_count = 0
        self._frontier = [_Hypothesis(root, START_TOKEN_ID, None)]
        self._finished: list[_Hypothesis] = []

    def find_answers(self) -> list[tuple[Answer, float]]:
        for _ in range(MAX_STEPS):
            if not self._frontier:
                break
            beam, self._frontier = self._frontier[:BEAM_WIDTH], self._frontier[BEAM_WIDTH:]
            self._expand_hypotheses([draft for head in beam for draft in _draft_tokens(head)])
            best_probability = max((leaf.probability for leaf in self._finished), default=0)
            self._frontier = _prune_hypotheses(self._frontier, best_probability)
            self._finished = _prune_hypotheses(self._finished, best_probability)
        return [(leaf.node.answer, leaf.probability) for leaf in self._finished]

    def _expand_hypotheses(self, hypotheses: list[_Hypothesis]) -> None:
        """Parents precede their children in `hypotheses`."""
        inputs = []
        for hypothesis in hypotheses:
            hypothesis.input_index = self._input_count
            self._input_count += 1
            parent_index = hypothesis.parent.input_index if hypothesis.parent else None
            inputs.append(
                DecoderInput(hypothesis.token_id, parent_index, [*hypothesis.node.children])
            )
        for parent, distribution in zip(hypotheses, self._decoder.decode_step(inputs), strict=True):
            children = parent.node.children.items()
            for (token_id, node), token_probability in zip(children, distribution, strict=True):
                probability = parent.probability * token_probability
                if token_id in parent.drafts:
                    parent.drafts[token_id].probability = probability
                elif probability > MIN_PROBABILITY:
                    self._add_hypothesis(_Hypothesis(node, token_id, parent, probability))

    def _add_hypothesis(self, hypothesis: _Hypothesis) -> None:
        # Forced tokens need no scoring, if they lead directly to the end token.
        node, token_id = hypothesis.node, hypothesis.token_id
        while len(node.states) == 1 and END_TOKEN_ID in node.states[0].pending_token_ids:
            ((token_id, node),) = node.children.items()
        if token_id == END_TOKEN_ID:
            self._finished.append(_Hypothesis(node, token_id, hypothesis, hypothesis.probability))
        else:
            self._frontier.append(hypothesis)


def _prune_hypotheses(
    hypotheses: Iterable[_Hypothesis], best_probability: float
) -> list[_Hypothesis]:
    threshold = PRUNING_RATIO * best_probability
    kept = (hypothesis for hypothesis in hypotheses if hypothesis.probability >= threshold)
    return sorted(kept, key=lambda hypothesis: -hypothesis.probability)


def _draft_tokens(head: _Hypothesis) -> list[_Hypothesis]:
    """Returns `head`, and the tokens that follow it in the support that it is copying."""
    chain = [head]
    while head.parent and len(chain) <= SPECULATIVE_TOKEN_COUNT and chain[-1].node.children:
        token_id, node = next(iter(chain[-1].node.children.items()))
        if token_id == END_TOKEN_ID:
            break
        chain[-1].drafts[token_id] = _Hypothesis(node, token_id, chain[-1])
        chain.append(chain[-1].drafts[token_id])
    return [hypothesis for hypothesis in chain if hypothesis.node.children]
