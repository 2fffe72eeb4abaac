import torch

from memchat.input.encodings import encode_bag_of_words, encode_with_positions


def test_both_encodings_match_the_papers_formulas_and_skip_padding():
    torch.manual_seed(0)
    word_count, d = 3, 4
    embeddings, mask = torch.randn(5, d), torch.arange(5) < word_count
    expected = [
        sum(
            ((1 - j / word_count) - (k / d) * (1 - 2 * j / word_count)) * embeddings[j - 1, k - 1]
            for j in range(1, word_count + 1)
        )
        for k in range(1, d + 1)
    ]
    torch.testing.assert_close(encode_with_positions(embeddings, mask), torch.stack(expected))
    torch.testing.assert_close(
        encode_bag_of_words(embeddings, mask), embeddings[:word_count].sum(0)
    )
