"""A SentencePiece tokenizer that is trained on the network's corpus."""

import io
from collections.abc import Iterable, Sequence

import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

PADDING_ID, UNKNOWN_ID = 0, 1
MAX_VOCABULARY_SIZE = 2_000
HASH_BUCKET_COUNT = 30


class SubwordTokenizer:
    """Maps text to the row indices of an embedding table.

    Most tokens are bytes and subwords that the tokenized corpus does not contain. Those are hashed
    into a few shared rows, which keeps the table small and training fast.
    """

    def __init__(self, model_proto: bytes, used_ids: Iterable[int]) -> None:
        self.model_proto = model_proto
        self.used_ids = sorted(used_ids)
        self._tokenizer = SentencePieceProcessor(model_proto=model_proto)
        self._rows = {
            token_id: row for row, token_id in enumerate(self.used_ids, 2 + HASH_BUCKET_COUNT)
        }
        self.token_count = 2 + HASH_BUCKET_COUNT + len(self.used_ids)

    @classmethod
    def train(cls, texts: Sequence[str], atomic_words: Iterable[str] = ()) -> SubwordTokenizer:
        """Each of `atomic_words` becomes one token."""
        model_proto, symbols = (
            io.BytesIO(),
            sorted({f"▁{text.casefold()}" for text in atomic_words}),
        )
        SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model_proto,
            model_type="bpe",
            vocab_size=MAX_VOCABULARY_SIZE + len(symbols) + len(set("".join(texts))),
            hard_vocab_limit=False,
            byte_fallback=True,  # so that a new word in any script has tokens
            user_defined_symbols=symbols,
            normalization_rule_name="nmt_nfkc_cf",
            pad_id=PADDING_ID,
            unk_id=UNKNOWN_ID,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        encoded = SentencePieceProcessor(model_proto=model_proto.getvalue()).encode(list(texts))
        return cls(
            model_proto.getvalue(), {token_id for token_ids in encoded for token_id in token_ids}
        )

    def __call__(self, texts: Sequence[str | None]) -> Tensor:
        """Returns padded ids. None ("I don't know") is UNKNOWN_ID, which no text produces."""
        rows = [
            [
                self._rows.get(token_id, 2 + token_id % HASH_BUCKET_COUNT)
                for token_id in self._tokenizer.encode(text or "")
            ]
            for text in texts
        ]
        tensors = [torch.tensor(row or [UNKNOWN_ID]) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=PADDING_ID)
