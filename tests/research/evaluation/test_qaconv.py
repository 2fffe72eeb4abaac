import json


def create_segment(name, text, questions):
    return {
        "id": name,
        "messages": [{"speaker": "Ida", "text": text}],
        "questions": [{"question": text, "answers": answers} for text, answers in questions],
    }


def test_f1_is_against_the_best_answer_of_each_answerable_question(memchat, tmp_path, small_model):
    segments = [
        create_segment("a", "Rosa went to the attic.", [("Where is Rosa?", ["loft", "the attic"])]),
        create_segment(
            "b",
            "Omar went to the barn.",
            [("Where is Omar?", ["big red barn"]), ("Where is Yuki?", [])],
        ),
        create_segment("c", "Rosa moved to the gym.", [("Where is Rosa now?", ["gym"])]),
    ]
    path = tmp_path / "qaconv.json"
    path.write_text(json.dumps(segments))
    result = memchat("eval", "qaconv", path, "--segments", 2, "--model", small_model, "--json")
    assert json.loads(result.stdout) == {"questions": 2, "f1": 75, "unknown": 0}


def test_a_file_with_no_answerable_question_is_an_error(memchat, tmp_path):
    path = tmp_path / "qaconv.json"
    path.write_text(json.dumps([create_segment("a", "Hello.", [("Where is Yuki?", [])])]))
    assert "no answerable question" in memchat("eval", "qaconv", path).stderr
