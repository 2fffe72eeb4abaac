import gzip
import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from memchat import MemChat, MemChatError
from memchat.inference import pretrained
from memchat.inference.config import ReaderConfig
from memchat.research.training import adapter, progress
from memchat.research.training.config import AdapterConfig, read_recipe
from memchat.research.training.default import train_default
from memchat.research.training.reader_targets import TrainingExample
from memchat.research.training.sources import BABI_TASK_WEIGHTS

CORPORA = Path(__file__).parents[3] / "corpora"
CONVERSATION = """== {0}
@ 2030-01-01 10:00
1 Gus: my {0} is in the loft
2 Gus: bought a rake yesterday
? fact | Gus | where is my {0} | loft | 1
? when | Gus | when did I tell Ivy that I bought the rake | yesterday = 2029-12-31 | 2
"""
LIFE_CONVERSATION = """== {0}
@ 2030-01-01 10:00
1 Gus: {0} lesson {{>on friday}}, paid £20 and £5
+ event lesson | {0} lesson | on friday
? sum | Gus | what did I pay | £20 + £5 | 1
? agenda | Gus | what is on {{when}} | *
"""
RECIPE = """
classifier_steps = 60
answer_threshold = 0.0
distillation = { steps = 1, tokens_per_batch = 64, learning_rate = 1e-4, task_weight = 0.03 }
adapter = { steps = 5, tokens_per_batch = 64, learning_rate = 1e-4, rank = 2 }

[network]
intents = [
    "forget", "asks", "remind", "tells", "clock", "unsupported", "yesno",
    "help", "thanks", "farewell", "greeting", "filler",
]
question_types = ["plain", "follow-up", "survey", "span", "aggregate", "agenda", "tasks"]
has_tagger = true
cluster_count = 16
encoder = { student_layers = 2, classifier_layer = 2 }
reader = { has_markers = true }

[data]
small_talk_messages = 2
large_chat_messages = 2
squad_paragraphs = 1
babi_stories = 0
template_questions = 1
classifier_utterances = 100000
"""


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def write_sources(corpora, data):
    for directory in ("utterances", "questions"):
        for path in (CORPORA / directory).iterdir():
            write_file(
                corpora / directory / path.name, "\n".join(path.read_text().splitlines()[:4])
            )
    write_file(corpora / "validation.txt", "everyday/tent.txt\nlong/kite.txt\nlife/oboe.txt")
    for name in ("tuba", "oboe"):
        write_file(corpora / f"life/{name}.txt", LIFE_CONVERSATION.format(name))
    for name in ("everyday/sled", "everyday/tent", "long/drum", "long/kite"):
        write_file(corpora / f"{name}.txt", CONVERSATION.format(name[-4:]))
    for task in BABI_TASK_WEIGHTS:
        write_file(
            data / f"babi/en/qa{task}_x_train.txt", "1 Mary is home.\n2 Where is Mary?\thome\t1"
        )
    dialogues = {"one": {"messages": [[{"text": "nice weather"}], [{"text": "too hot for me"}]]}}
    dialogues["two"] = {"messages": [[{"text": "i paint owls"}], [{"text": "neat"}]]}
    write_file(data / "chitchat/dataset.json.gz", json.dumps(dialogues))
    write_file(corpora / "chitchat/1.txt", "== two\nB | What does {A} paint? | 1")
    question = {"question": "What floats?", "answers": [{"text": "Cork", "answer_start": 0}]}
    article = {"title": "t", "paragraphs": [{"context": "Cork floats.", "qas": [question]}]}
    for name in ("dev-v2.0", "train-v1.1"):
        write_file(data / f"squad/{name}.json.gz", json.dumps({"data": [article]}))
    requests = {"train": [["what is on my calendar", "calendar"]]}
    write_file(data / "clinc150/data_full.json.gz", json.dumps(requests))
    segment = {"id": "a", "messages": [{"speaker": "Ida", "text": "We build with Ninja."}]}
    segment["questions"] = [{"question": "What does Ida build with?", "answers": ["Ninja"]}]
    write_file(data / "qaconv/train.json.gz", json.dumps([segment]))
    turns = [{"role": "user", "content": "I sold my canoe.", "has_answer": True}]
    history = {"question": "What did I sell?", "question_type": "t", "question_date": "2030/01/02"}
    history |= {"haystack_dates": ["2030/01/01"], "haystack_sessions": [turns]}
    write_file(data / "longmemeval/train.json.gz", json.dumps([history]))


def test_training_resumes_and_produces_a_usable_network(tmp_path, db):
    corpora, data, output_directory = tmp_path / "corpora", tmp_path / "data", tmp_path / "net"
    write_sources(corpora, data)
    write_file(tmp_path / "recipe.toml", RECIPE)
    train = partial(
        train_default, corpora, data, output_directory, 0, 1, recipe_path=tmp_path / "recipe.toml"
    )

    assert train(last_component="space") == {}
    modification_times = {path: path.stat().st_mtime_ns for path in output_directory.iterdir()}
    assert {path.stem for path in modification_times} == {"encoder", "space"}
    metrics = train()
    assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times
    assert metrics["questions"] >= 3
    assert {path.suffix for path in output_directory.iterdir()} == {".safetensors", ".json"}
    with MemChat(db, model=output_directory) as bot:
        chat = bot.chat("a")
        memory = chat.remember("my harp is called Bertha")
        assert chat.recall("harp") == [memory]
        reply = chat.ask("what is my harp called")
        assert (reply.kind, reply.answer) == ("answer", "Bertha")


def test_resumed_adapter_training_matches_an_uninterrupted_run(tmp_path, monkeypatch):
    examples = [
        TrainingExample(*map(np.array, ([id_, 200, 1], [id_], range(100, 104), [4])), "list")
        for id_ in range(100, 104)
    ]
    config = AdapterConfig(steps=3, tokens_per_batch=1, learning_rate=1e-3, rank=2)
    monkeypatch.setattr(progress, "SAVE_INTERVAL_SECONDS", 0)
    compute_loss, batches = adapter.compute_answer_loss, []

    def compute_loss_or_interrupt(model, batch):
        batches.append(batch)
        if len(batches) == 2:
            raise KeyboardInterrupt
        return compute_loss(model, batch)

    def run_training(name):
        torch.manual_seed(0)
        model = pretrained.load_t5(ReaderConfig(), torch.float32)
        return adapter.fit_adapter(model, examples, config, None, tmp_path / name, random.Random(0))

    expected = run_training("uninterrupted")
    monkeypatch.setattr(adapter, "compute_answer_loss", compute_loss_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_training("interrupted")
    torch.testing.assert_close(run_training("interrupted"), expected)
    assert len(batches) == 4  # only the interrupted step is repeated
    assert expected["decoder.0.self_attn_qkv.lora_b"].abs().sum() > 0


def test_the_shipped_recipe_is_valid():
    network = read_recipe().network
    assert network.has_tagger and network.reader.has_markers


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (RECIPE.replace("rank", "rnak"), "rnak"),
        (RECIPE.replace("= 60", '= "many"'), "classifier_steps"),
        ("[data", "Expected"),
    ],
    ids=["unknown key", "wrong type", "syntax"],
)
def test_an_invalid_recipe_names_the_cause(tmp_path, recipe, cause):
    write_file(tmp_path / "recipe.toml", recipe)
    with pytest.raises(MemChatError, match=f"recipe.toml.*{cause}"):
        read_recipe(tmp_path / "recipe.toml")
