import json

import pytest

from memchat.research.evaluation.locomo import compute_answer_f1


@pytest.mark.parametrize(
    ("answer", "gold", "category", "f1"),
    [
        ("The painted boats!", "paint a boat", 4, 1),
        ("red van", "red", 4, 2 / 3),
        ("oats, rye", "rye, barley", 1, 0.5),
        ("yes", "Yes; she sails", 3, 1),
        ("", "rye", 2, 0),
    ],
)
def test_answer_f1(answer, gold, category, f1):
    assert compute_answer_f1(answer, gold, category) == pytest.approx(f1)


def test_the_command_scores_a_file(memchat, tmp_path, small_model):
    turns = [
        {"speaker": "A", "dia_id": "D1:1", "text": "Rosa went to the attic."},
        {"speaker": "B", "dia_id": "D1:2", "text": "Omar went to the barn."},
    ]
    sample = {
        "conversation": {"session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2031"},
        "qa": [
            {"question": "Where is Rosa?", "answer": "attic", "evidence": ["D1:1"], "category": 4},
            {"question": "Where is Omar?", "answer": "gym", "evidence": ["D9:9"], "category": 4},
            {"question": "Where is Yuki?", "evidence": [], "category": 5},
        ],
    }
    path = tmp_path / "locomo.json"
    path.write_text(json.dumps([sample]))
    metrics = json.loads(memchat("eval", "locomo", path, "--model", small_model, "--json").stdout)
    assert (metrics["f1"], metrics["recall@10"], metrics["adversarial unknown"]) == (50, 100, 100)

    path.write_text('[{"qa": []}]')
    assert "no field 'conversation'" in memchat("eval", "locomo", path).stderr
