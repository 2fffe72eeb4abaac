"""s_R: the probability that a seq2seq model gives each candidate answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from sentencepiece import SentencePieceProcessor

from memchat.inference.interface import Seq2SeqModel
from memchat.input.question import Passage, Question
from memchat.response.decoding import decode_answers
from memchat.response.executor import ExecutedProgram, execute_program
from memchat.response.grammar import AnswerGrammar
from memchat.response.program import build_program
from memchat.response.prompt import Prompt


class Reader:
    def __init__(
        self, model: Seq2SeqModel, tokenizer: SentencePieceProcessor, has_markers: bool
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.has_markers = has_markers

    @torch.no_grad()
    def rank_programs(
        self, question: Question, passages: Sequence[Passage]
    ) -> list[ExecutedProgram]:
        """Returns the likely answers, best first. Those omitted are far less likely."""
        prompt = Prompt(self.tokenizer, question, passages, self.has_markers)
        answers = decode_answers(
            self.model.prefill(prompt.token_ids), AnswerGrammar(prompt).create_root()
        )
        programs = [(build_program(answer, prompt), probability) for answer, probability in answers]
        return _merge_equivalent_results(
            [
                ExecutedProgram(program, execute_program(program, question), score)
                for program, score in programs
            ]
        )


def _merge_equivalent_results(results: Sequence[ExecutedProgram]) -> list[ExecutedProgram]:
    """Sums the scores of results that differ only in case or in the order of their items."""
    groups: dict[str | None, list[ExecutedProgram]] = defaultdict(list)
    for result in results:
        groups[result.text and ", ".join(sorted(result.text.casefold().split(", ")))].append(result)
    merged = [
        replace(group[0], score=sum(item.score for item in group)) for group in groups.values()
    ]
    return sorted(merged, key=lambda result: -result.score)
