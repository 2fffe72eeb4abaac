"""Analyzes a question, and expands a follow-up with the questions that it depends on."""

from dataclasses import replace
from typing import NamedTuple

from memchat.input.question import Question, concatenate_questions
from memchat.input.question_type import QuestionAnalysis, QuestionType
from memchat.networks.default.components import Components
from memchat.networks.default.encoding import build_query, encode_questions, find_windows
from memchat.output.features import Query


class ResolvedQuestion(NamedTuple):
    question: Question  # self-contained, and with its windows
    query: Query
    analysis: QuestionAnalysis


def resolve_question(components: Components, question: Question) -> ResolvedQuestion:
    """The periods that a follow-up names replace those of the questions before it."""
    (passages,) = encode_questions(components, [question.text])
    analysis: QuestionAnalysis = components.question_classifier(passages[-1])
    windows = question.windows or find_windows(components, question, passages)
    is_follow_up = analysis.type == QuestionType.FOLLOW_UP
    if question.recent_questions and (is_follow_up or question.is_continuation):
        context, first_analysis = _find_context(components, question.recent_questions)
        question = replace(question, text=concatenate_questions([*context, question.text]))
        (passages,) = encode_questions(components, [question.text])
        if is_follow_up:
            analysis = first_analysis.apply_follow_up(analysis)
        windows = windows or find_windows(components, question, passages)
    expects_duration = analysis.type == QuestionType.DURATION
    question = replace(question, windows=windows, expects_duration=expects_duration)
    return ResolvedQuestion(question, build_query(components, question, passages), analysis)


def _find_context(
    components: Components, recent_questions: tuple[str, ...]
) -> tuple[list[str], QuestionAnalysis]:
    """Returns the questions from the last self-contained one onwards, and that one's analysis."""
    analyses = [
        components.question_classifier(passages[-1])
        for passages in encode_questions(components, recent_questions)
    ]
    is_follow_up = [analysis.type == QuestionType.FOLLOW_UP for analysis in analyses]
    first_index = -1 if all(is_follow_up) else is_follow_up.index(False)
    return list(recent_questions[first_index::-1]), analyses[first_index]
