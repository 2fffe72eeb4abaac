import numpy as np
import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from memchat.inference.interface import DecoderInput
from memchat.inference.t5 import T5, AdapterMismatchError
from memchat.research.training.adapter import compute_answer_loss
from memchat.research.training.optimization import ScheduledOptimizer
from memchat.research.training.reader_targets import TrainingExample

KEY = "decoder.1.up_proj.lora_a"


def create_model(adapter=None):
    torch.manual_seed(0)
    config = T5Config(
        vocab_size=32,
        d_model=16,
        d_kv=64,
        d_ff=32,
        num_layers=2,
        num_heads=2,
        feed_forward_proj="gated-gelu",
    )
    weights = T5ForConditionalGeneration(config).state_dict()
    return T5(weights, 2, torch.float32, frozen_encoder_layers=1, adapter=adapter)


def create_example(prompt, answer, allowed):
    columns = (prompt, answer, sum(allowed, []), [*map(len, allowed)])
    return TrainingExample(*(np.array(column, np.int16) for column in columns), "fact")


def add_adapters(model):
    for projection in model.get_adapted_projections().values():
        projection.add_adapter(rank=2)
    return model


@torch.no_grad()
def test_a_merged_adapter_equals_the_trained_one():
    trained = add_adapters(create_model())
    for parameter in trained.parameters():
        parameter.normal_(std=0.3)
    examples = [create_example([5, 6, 1], [5, 1], [[5, 6], [1, 6]])]
    merged_loss = compute_answer_loss(create_model(trained.state_dict()), examples)
    torch.testing.assert_close(
        merged_loss, compute_answer_loss(trained, examples), atol=1e-4, rtol=1e-4
    )
    assert not torch.allclose(merged_loss, compute_answer_loss(create_model(), examples))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({KEY: None, "decoder.1.up_proj.lora_b": None}, f"missing key {KEY}"),
        ({"decoder.1.side_proj.lora_a": torch.zeros(2, 16)}, "unexpected key decoder.1.side_proj"),
        ({KEY: torch.zeros(3, 16)}, r"\[32, 2\] and \[3, 16\]"),
        ({KEY: torch.zeros(16)}, r"\[32, 2\] and \[16\]"),
    ],
)
def test_an_adapter_loads_strictly(changes, message):
    adapter = add_adapters(create_model()).state_dict() | changes
    with pytest.raises(AdapterMismatchError, match=message):
        create_model({key: tensor for key, tensor in adapter.items() if tensor is not None})


def test_every_tensor_follows_the_models_device():
    model = create_model()
    examples = [create_example([5, 6, 1][:length], [5], [[5, 6]]) for length in (2, 3)]
    with torch.device("meta"):  # a tensor created on the default device now causes an error
        optimizer = ScheduledOptimizer(add_adapters(model).parameters(), 0.1, total_steps=2)
        first_loss = compute_answer_loss(model, examples)
        optimizer.step(first_loss)
        assert compute_answer_loss(model, examples) != first_loss
        (distribution,) = model.prefill([5, 1]).decode_step([DecoderInput(0, None, [5, 6])])
    assert sum(distribution) == pytest.approx(1)
    attributes = [value for module in model.to("meta").modules() for value in vars(module).values()]
    assert not any(isinstance(value, torch.Tensor) for value in attributes)
