import json

from memchat.research.evaluation.baselines import Baselines
from memchat.research.evaluation.metrics import compute_recall
from memchat.types import Message


def test_recall_is_the_fraction_of_the_evidence_in_the_top_k():
    scores = compute_recall(frozenset("ah"), {"": list("abcdefgh"), "other": list("xyz")})
    assert scores == {"recall@5": 0.5, "recall@10": 1, "other recall@5": 0, "other recall@10": 0}
    assert compute_recall(frozenset(), {"": ["a"]}) == {}


def test_bm25_ranks_by_rare_words_and_the_dense_baseline_by_meaning():
    texts = ["the invoice is overdue", "the puppy chewed the sofa", "the zither needs the strings"]
    baselines = Baselines()
    baselines.build_index([Message(text, key=str(index)) for index, text in enumerate(texts)])
    assert baselines.rank_turns("where is the zither string")["BM25"][0] == "2"
    assert baselines.rank_turns("which furniture did a dog ruin")["one vector"][0] == "1"


def test_longmemeval_scores_the_turns_marked_as_evidence(memchat, tmp_path, small_model):
    distractors = [{"role": "assistant", "content": f"Omar took map {n}."} for n in range(30)]
    evidence = {"role": "user", "content": "Rosa went to the attic.", "has_answer": True}
    unrelated = {"role": "user", "content": "Hmm.", "has_answer": True}
    record = {
        "question": "Did Omar or Rosa get to the attic?",
        "question_type": "some-kind",
        "question_date": "2031/05/30 (Fri) 03:57",
        "haystack_dates": ["2031/05/27 (Tue) 15:29", "2031/05/28 (Wed) 09:00"],
        "haystack_sessions": [[evidence, unrelated, {"role": "user", "content": ""}], distractors],
    }
    path = tmp_path / "history.json"
    path.write_text(
        json.dumps([record, record | {"haystack_sessions": [distractors, distractors]}])
    )
    result = memchat("eval", "longmemeval", path, "--model", small_model, "--json")
    metrics = json.loads(result.stdout)
    assert (metrics["questions"], metrics["recall@10"]) == (1, 50)
