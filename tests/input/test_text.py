import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memchat.input.sentences import MAX_PASSAGE_CHARACTERS, find_passages, find_sentences
from memchat.input.words import compute_word_id, find_words


def slice_spans(text, spans):
    return [text[start:stop].strip() for start, stop in spans]


def test_find_sentences():
    text = "Dr. Li paid 3.50 today. Really?! Yes\nnew line。次の文"
    expected = ["Dr. Li paid 3.50 today.", "Really?!", "Yes", "new line。", "次の文"]
    assert slice_spans(text, find_sentences(text)) == expected


def test_a_short_name_can_end_a_sentence():
    text = "My son is Tom. How old is he?"
    assert slice_spans(text, find_sentences(text)) == ["My son is Tom.", "How old is he?"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=30) | st.sampled_from([". ", "\n", "x" * 450, " " * 450])))
def test_passages_lose_nothing_and_fit_a_slot(fragments):
    text = "".join(fragments)
    passages = find_passages(text)
    assert "".join("".join(slice_spans(text, passages)).split()) == "".join(text.split())
    assert all(0 < stop - start <= MAX_PASSAGE_CHARACTERS for start, stop in passages)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Zoë's key-4417 🔑", ["Zoë", "s", "key", "4417", "🔑"]),
        ("去东京ok", ["去", "去东", "东", "东京", "京", "ok"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("?!", ["?!"]),
    ],
)
def test_find_words(text, words):
    assert slice_spans(text, find_words(text)) == words


def test_ids_ignore_case_accents_and_endings():
    assert compute_word_id("Cafés") == compute_word_id("cafe") != compute_word_id("cave")
    assert compute_word_id("Inês") == compute_word_id("ines") != compute_word_id("in")
    assert compute_word_id("ones") == compute_word_id("one") != compute_word_id("on")
