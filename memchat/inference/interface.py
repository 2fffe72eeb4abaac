"""What I and R need of a runtime. `bert.py` and `t5.py` implement it with torch."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

START_TOKEN_ID = 0
END_TOKEN_ID = 1


class TextEncoder(Protocol):
    """May be called from several threads at once."""

    def compute_hidden_states(
        self, sequences: Sequence[Sequence[int]], layers: Sequence[int]
    ) -> list[Tensor]:
        """Returns one float32 [tokens, d] tensor for each of `layers`.

        The rows of `sequences` are concatenated, with no padding. Layer 0 is the embeddings, and
        layer -1 is the last.
        """


class DecoderInput(NamedTuple):
    """One node of a prefix tree of output tokens."""

    token_id: int
    parent_index: int | None  # counts every input that the decoder has received; None at the root
    allowed_token_ids: Sequence[int]  # the tokens that may follow this one


class Decoder(Protocol):
    """The decoding state of one prompt. Used by one thread."""

    def decode_step(self, inputs: Sequence[DecoderInput]) -> list[list[float]]:
        """Returns each input's next-token distribution over its `allowed_token_ids`.

        An input is conditioned on its ancestors only. A parent precedes its children, in this
        call or an earlier one.
        """


class Seq2SeqModel(Protocol):
    """May be called from several threads at once."""

    def prefill(self, prompt_token_ids: Sequence[int]) -> Decoder:
        """Encodes the prompt."""
