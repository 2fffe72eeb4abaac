import pytest
import torch
from transformers import BertModel

from memchat.inference.config import E5_SMALL, EncoderConfig
from memchat.inference.downloads import locate_models
from memchat.inference.pretrained import load_bert
from memchat.input.embeddings import load_word_encoder


@torch.no_grad()
def test_every_layer_matches_the_reference_model_on_a_padded_batch():
    token_ids = torch.tensor([[101, 2073, 2003, 1996, 3145, 102], [101, 7592, 102, 0, 0, 0]])
    reference = BertModel.from_pretrained(locate_models()[E5_SMALL])
    expected_states = reference(token_ids, token_ids != 0, output_hidden_states=True).hidden_states
    sequences = [row[row != 0].tolist() for row in token_ids]
    states = load_bert(EncoderConfig(), torch.float32).compute_hidden_states(sequences, range(13))
    for actual, expected in zip(states, expected_states, strict=True):
        torch.testing.assert_close(actual, expected[token_ids != 0], atol=1e-4, rtol=0)


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 is for x86")
def test_int8_word_embeddings_are_close_to_float32(monkeypatch):
    def compute_centered_embeddings(precision):
        monkeypatch.setenv("MEMCHAT_PRECISION", precision)
        texts = ["Zoë moved the kayak to the barn.", "[PAD] is a piece, and so is [SEP]"]
        encoded = load_word_encoder(EncoderConfig()).encode_passages(texts, ["Ana", None])
        embeddings = torch.cat([text.embeddings for text in encoded])
        return embeddings - embeddings.mean(0)

    actual, expected = map(compute_centered_embeddings, ["int8", "float32"])
    assert torch.cosine_similarity(actual, expected).min() > 0.98
