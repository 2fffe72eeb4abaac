import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import torch

from memchat import MemChat, MemChatError
from memchat.generalization.memory import ChatMemory
from memchat.input.question import Question
from memchat.input.question_type import QuestionType
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.config import read_default_config, write_default_config
from memchat.networks.default.network import DefaultNetwork
from memchat.networks.loading import SHIPPED_WEIGHTS
from memchat.storage.backends import open_store

RELEASE_CONFIG = {
    "network": "default",
    "calibration": {"right": [0.5] * 10, "partly_right": [0.25] * 10, "threshold": 0.55},
}


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "network"))


def test_a_release_config_gets_the_release_values(checkpoint):
    checkpoint.write_config(RELEASE_CONFIG)
    config = read_default_config(checkpoint)
    assert (config.encoder.model.name, config.reader.model.name) == ("e5-small-v2", "flan-t5-base")
    assert (config.encoder.dimensions, config.encoder.classifier_layer) == (384, 6)
    assert (config.encoder.query_prefix, config.cluster_count) == ("query: ", 4096)
    assert config.intents == ("asks", "tells", "help", "thanks", "farewell", "greeting", "filler")
    assert config.question_types == ("plain", "follow-up", "survey", "span")
    assert (config.search.max_hops, config.search.stop_threshold) == (8, 0.6)
    assert (config.has_tagger, config.reader.has_markers) == (False, False)
    assert config.calibration.partial_match_weights == [0.25] * 10


def test_a_config_survives_a_round_trip(checkpoint):
    config = replace(read_default_config(checkpoint), question_types=(QuestionType.PLAIN,))
    write_default_config(checkpoint, config)
    assert read_default_config(checkpoint) == config


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoder": {"dimension": 3}}, "dimension"),
        ({"cluster_count": "many"}, "cluster_count"),
        ({"intents": ["sings"]}, "intents"),
        ({"calibration": None}, "calibration"),
    ],
)
def test_an_invalid_config_names_the_key(checkpoint, changes, cause):
    checkpoint.write_bytes("config.json", json.dumps(RELEASE_CONFIG | changes).encode())
    with pytest.raises(MemChatError, match=f"config.json.*{cause}"):
        read_default_config(checkpoint)


def test_an_unexpected_tensor_is_an_error(checkpoint):
    module = torch.nn.Linear(1, 1)
    checkpoint.write_tensors("layer", module.state_dict() | {"extra": torch.zeros(1)})
    with pytest.raises(MemChatError, match="layer.safetensors.*extra"):
        checkpoint.load_module("layer", module)


def test_the_encoder_config_is_part_of_the_index_name(checkpoint):
    config = read_default_config(checkpoint)
    changed = replace(config, encoder=replace(config.encoder, passage_prefix="text: "))
    assert (
        DefaultNetwork(checkpoint, changed).encoder_name != DefaultNetwork(checkpoint).encoder_name
    )


@pytest.mark.parametrize("max_hops", [0, 1])
def test_the_search_config_is_applied(checkpoint, db, max_hops):
    config = read_default_config(checkpoint)
    search = replace(config.search, max_hops=max_hops)
    write_default_config(checkpoint, replace(config, search=search))
    network = DefaultNetwork(checkpoint)
    with MemChat(db, model=checkpoint.directory) as bot:
        bot.chat("a").remember("The deeds are in the green trunk.")
        bot.chat("a").remember("I carried the green trunk down to the cellar.")
        bot.chat("a").index_backlog()
    question = Question("Where are the deeds?", datetime.now(UTC))
    memory = ChatMemory(open_store(db), "a")
    with memory.search_transaction(network.encoder_name) as (_, index):
        assert len(network.retrieve(question, index).hops) == max_hops
