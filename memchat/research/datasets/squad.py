"""SQuAD 2.0 (Rajpurkar et al. 2018), with each sentence as a message."""

from pathlib import Path

from memchat.input.sentences import find_sentences
from memchat.research.datasets.conversations import Conversation, LabeledQuestion
from memchat.research.datasets.files import read_json

MAX_ANSWER_WORDS = 8


def read_squad(path: Path) -> list[Conversation]:
    """Returns a conversation for each paragraph."""
    conversations = []
    for article in read_json(path)["data"]:
        for index, paragraph in enumerate(article["paragraphs"]):
            conversation = Conversation(f"{article['title']} {index}")
            context = paragraph["context"]
            sentences = find_sentences(context)
            for start, stop in sentences:
                conversation.add_undated_message(context[start:stop].strip())
            for item in paragraph["qas"]:
                spans = item["answers"] or item.get("plausible_answers") or []
                shortest = min(spans, key=lambda span: len(span["text"]), default=None)
                if not shortest or len(shortest["text"].split()) > MAX_ANSWER_WORDS:
                    continue
                offset = shortest.get("answer_start") or 0
                support = sum(stop <= offset for _, stop in sentences[:-1])
                if shortest["text"] in conversation.messages[support].text:
                    answer = (shortest["text"],) if item["answers"] else ()
                    kind = "fact" if answer else "unknown"
                    phrasings = (item["question"].strip(),)
                    conversation.questions.append(
                        LabeledQuestion(kind, phrasings, answer, (support,), len(sentences))
                    )
            conversations.append(conversation)
    return conversations
