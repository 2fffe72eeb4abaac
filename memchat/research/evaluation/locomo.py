"""Turn recall and answer F1 on LoCoMo."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from memchat.chat import Chat
from memchat.research.datasets.locomo import LocomoConversation, read_locomo
from memchat.research.evaluation.baselines import Baselines
from memchat.research.evaluation.metrics import (
    Scores,
    average_scores,
    compute_recall,
    compute_token_f1,
)
from memchat.research.evaluation.runner import ModelSpec, create_temporary_bot

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
MULTI_HOP, OPEN_DOMAIN, ADVERSARIAL = 1, 3, 5


def evaluate_locomo(path: Path, spec: ModelSpec, with_baselines: bool) -> dict[str, float]:
    """Returns percentages. Recall excludes the few questions whose evidence names no turn."""
    conversations = read_locomo(path)
    question_count = sum(len(conversation.questions) for conversation in conversations)
    baselines = Baselines() if with_baselines else None
    with create_temporary_bot(spec) as bot:
        chat = bot.chat("conversation", timezone="UTC")
        scores = (
            question_scores
            for conversation in conversations
            for question_scores in _evaluate_conversation(conversation, chat, baselines)
        )
        return average_scores("LoCoMo", question_count, scores)


def _evaluate_conversation(
    conversation: LocomoConversation, chat: Chat, baselines: Baselines | None
) -> Iterator[Scores]:
    chat.clear()
    chat.remember_many(conversation.turns)
    if baselines:
        baselines.build_index(conversation.turns)
    asked_at = chat.stats().last
    for question in conversation.questions:
        answer = chat.ask(question.text, at=asked_at).answer
        if question.category == ADVERSARIAL:
            yield {"adversarial unknown": answer is None}
            continue
        rankings = {"": [memory.key for memory in chat.recall(question.text, 10, at=asked_at)]}
        if baselines:
            rankings |= baselines.rank_turns(question.text)
        f1 = compute_answer_f1(answer or "", question.answer, question.category)
        category = CATEGORIES.get(question.category, question.category)
        yield {"f1": f1, f"f1 {category}": f1, **compute_recall(question.evidence, rankings)}


def compute_answer_f1(answer: str, gold: str, category: int) -> float:
    if category == MULTI_HOP:
        return mean(
            max(compute_token_f1(item, gold_item) for item in answer.split(","))
            for gold_item in gold.split(",")
        )
    return compute_token_f1(answer, gold.partition(";")[0] if category == OPEN_DOMAIN else gold)
