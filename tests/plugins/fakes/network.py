"""A network that returns fixed programs, for tests of what the front ends do with them."""

from datetime import timedelta

from memchat.generalization.inverted_index import compute_terms
from memchat.input.question import StatementAnalysis
from memchat.input.slot import Slot
from memchat.input.time.period import Period
from memchat.input.words import compute_word_ids, find_words
from memchat.output.retrieval import Hit, Retrieval
from memchat.response.confidence import Response
from memchat.response.program import Operand, Program
from memchat.types import Candidate

SECRET = "4821"
FACT, REQUEST, QUESTION = f"My locker code is {SECRET}.", "forget my locker code", "What is it?"
EXPRESSION = "sum(£20 + £5)"


class ScriptedNetwork:
    """`REQUEST` selects the messages that contain `SECRET`.

    "event 2 dentist" is an event, and "task 2 pay rent" a task, two days after the message.
    """

    encoder_name = "scripted"
    can_list_schedules = True

    def warm_up(self):
        """There is nothing to load."""

    def encode(self, memories):
        return [[_encode_text(memory.text)] for memory in memories]

    def analyze_statement(self, memory):
        return StatementAnalysis(is_agreement=memory.text == "yes")

    def split_questions(self, text):
        return [text]

    def retrieve(self, question, index):
        slots = sorted(index.load_slots(index.find_latest(100)), key=lambda slot: slot.id)
        return Retrieval([[Hit(slot, 1.0)] for slot in slots if slot.intent == "tells"])

    def respond(self, question, retrieval, passages):
        memories = [passage.memory for passage in passages]
        if question.mode == "answer":
            answer = Candidate("£25", 1.0, (memories[0].id,), EXPRESSION)
            return Response([answer], answer, 1.0)
        if question.mode == "erasure":
            ids = tuple(memory.id for memory in memories if SECRET in memory.text)
            answer = Candidate("", 1.0, ids) if ids else None
            return Response([], answer, 1.0, Program("select") if ids else None)
        operands = []
        for memory in memories:
            if memory.text.startswith(question.mode.removesuffix("s")):
                _, day_offset, name = memory.text.split(" ", 2)
                period = Period.from_day(memory.at.date() + timedelta(int(day_offset)))
                operands += [Operand(name, ",", memory), Operand("", "on", period=period)]
        return Response([], None, 1.0, Program(question.mode, tuple(operands)))


def _encode_text(text):
    intent = "forget" if text == REQUEST else "asks" if text.endswith("?") else "tells"
    word_ids = compute_word_ids(text, find_words(text))
    probabilities = float(intent == "asks"), float(intent == "tells")
    terms = compute_terms(word_ids, word_ids[:0], None, None)
    return Slot(0, len(text), word_ids, terms, b"", *probabilities, intent, 1.0)
