from memchat.research.datasets.babi import TRAINING_ENTITIES
from memchat.research.evaluation.babi import TASKS, UNSEEN_ENTITIES, evaluate_babi
from memchat.research.evaluation.runner import ModelSpec

STORY = "1 Mary went to the garden.\n2 John went to the office.\n3 Where is Mary?\t{}\t1\n"


def test_test_entities_are_disjoint_from_training_entities():
    for unseen, trained in zip(UNSEEN_ENTITIES, TRAINING_ENTITIES, strict=True):
        assert set(unseen).isdisjoint(trained)


def test_the_mean_weights_tasks_equally(tmp_path):
    for task in TASKS:
        stories = STORY.format("office") * 3 if task == 2 else STORY.format("garden")
        (tmp_path / f"qa{task}_some-name_test.txt").write_text(stories)
    metrics = evaluate_babi(tmp_path, ModelSpec(), story_count=2)
    assert (metrics["questions"], metrics["task  1"], metrics["task  2"]) == (15, 100, 0)
    assert metrics["mean"] == round(1300 / 14, 1)
