"""Answer F1 on QAConv, with many segments in one chat."""

from pathlib import Path

from memchat.errors import MemChatError
from memchat.research.datasets.conversations import LabeledQuestion
from memchat.research.datasets.qaconv import read_qaconv
from memchat.research.evaluation.metrics import Scores, average_scores, compute_token_f1
from memchat.research.evaluation.runner import ModelSpec, create_temporary_bot


def evaluate_qaconv(path: Path, spec: ModelSpec, segment_count: int) -> dict[str, float]:
    """Returns percentages, over the answerable questions of the first `segment_count` segments."""
    segments = read_qaconv(path)[:segment_count]
    labels = [label for segment in segments for label in segment.questions if label.answer]
    if not labels:
        raise MemChatError(
            f"the first {len(segments)} segments of {path} have no answerable question"
        )
    with create_temporary_bot(spec) as bot:
        chat = bot.chat("channel", timezone="UTC")
        chat.remember_many(message for segment in segments for message in segment.messages)
        asked_at = chat.stats().last

        def score_question(label: LabeledQuestion) -> Scores:
            answer = chat.ask(label.phrasings[0], at=asked_at).answer
            f1 = max(compute_token_f1(answer or "", gold) for gold in label.accepted_answers)
            return {"f1": f1, "unknown": answer is None}

        return average_scores("QAConv", len(labels), map(score_question, labels))
