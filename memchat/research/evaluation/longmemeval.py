"""Turn recall on LongMemEval."""

from pathlib import Path

from memchat.research.datasets.longmemeval import History, read_longmemeval
from memchat.research.evaluation.baselines import Baselines
from memchat.research.evaluation.metrics import Scores, average_scores, compute_recall
from memchat.research.evaluation.runner import ModelSpec, create_temporary_bot


def evaluate_longmemeval(
    path: Path, spec: ModelSpec, with_baselines: bool, question_count: int | None
) -> dict[str, float]:
    """Returns percentages. Questions with no turn marked as evidence are excluded."""
    histories = [history for history in read_longmemeval(path) if history.evidence][:question_count]
    baselines = Baselines() if with_baselines else None
    with create_temporary_bot(spec) as bot:

        def score_history(history: History) -> Scores:
            chat = bot.chat("history", timezone="UTC")
            chat.clear()
            chat.remember_many(history.turns)
            memories = chat.recall(history.question, 10, at=history.at)
            rankings = {"": [memory.key for memory in memories]}
            if baselines:
                baselines.build_index(history.turns)
                rankings |= baselines.rank_turns(history.question)
            scores = compute_recall(history.evidence, rankings)
            return {**scores, f"recall@10 {history.kind}": scores["recall@10"]}

        return average_scores("LongMemEval", len(histories), map(score_history, histories))
