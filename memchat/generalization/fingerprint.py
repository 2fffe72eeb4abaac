"""Identifies the text processing that an index was built with."""

from hashlib import sha256

import numpy as np

from memchat.generalization.inverted_index import compute_terms
from memchat.input.sentences import find_passages, find_sentences
from memchat.input.words import compute_word_ids, find_words, split_plain_words

# Exercises suffix stripping, case and accent folding, word and sentence splitting in several
# scripts, and the length of a passage.
_PROBE_TEXT = (
    "Dr. Inês O'Neill's ponies were running generously; they've agreed, happily! Is it 3.5kg? "
    "One dying sky, news, skis, caresses, cries, hopping, hoped, exceeding, communism, added, "
    "relational, conditional, hesitancy, digitizer, conformably, radically, differently, evenings, "
    "analogously, predication, operator, feudalism, decisiveness, hopefulness, callousness, "
    "formality, sensitivity, sensibility, geologist, triplicate, formative, formalize, electrical, "
    "goodness, revival, allowance, inference, airliner, adjustable, defensible, irritant, paste, "
    "replacement, adoption, activate, controlling, university, organization, emergency, lateral… "
    "“Straße ÅNGSTRÖM ﬁancé İstanbul.” e-mail a_b@c.d 12:30 £4,821 🔑\n"
    "Привет, Ελλάδα مرحبا नमस्ते 東京タワーへ行く。서울에서 ภาษาไทย "
) + "word " * 100


def compute_text_fingerprint() -> str:
    """Changes with the stemmer, with word, sentence or passage splitting, and with term hashing."""
    spans = find_words(_PROBE_TEXT)
    words = compute_word_ids(_PROBE_TEXT, spans)
    terms = compute_terms(words, np.arange(2), "Inês O'Neill", "7")
    outputs = (
        spans,
        words.tolist(),
        terms.tolist(),
        split_plain_words(_PROBE_TEXT),
        find_sentences(_PROBE_TEXT),
        find_passages(_PROBE_TEXT),
    )
    return sha256(ascii(outputs).encode()).hexdigest()[:8]
