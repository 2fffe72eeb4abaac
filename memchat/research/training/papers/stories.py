"""Trains MemNN or MemN2N on stories, and saves it as a network that can chat."""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import torch

from memchat.errors import MemChatError
from memchat.input.slot import Intent
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.base import TOKENIZER_FILENAME, TokenIntentClassifier
from memchat.networks.papers.config import Preset
from memchat.networks.papers.presets import MEMN2N_PRESETS, MEMNN_PRESETS, get_preset
from memchat.networks.papers.tokenizer import HASH_BUCKET_COUNT, PADDING_ID, SubwordTokenizer
from memchat.research.datasets.babi import read_stories
from memchat.research.datasets.conversations import Conversation
from memchat.research.datasets.simulator import simulate_stories
from memchat.research.datasets.streams import convert_to_speech
from memchat.research.training.intent import fit_classifier
from memchat.research.training.papers.memn2n import MemN2NTask
from memchat.research.training.papers.memnn import MemNNTask
from memchat.research.training.papers.trainer import (
    Run,
    create_run,
    extract_restart,
    finish_run,
    train_model,
)

Kind = Literal["memnn", "memn2n"]
PRESETS: dict[Kind, dict[str, Preset[Any]]] = {"memnn": MEMNN_PRESETS, "memn2n": MEMN2N_PRESETS}
TASKS: dict[Kind, Callable[..., MemNNTask | MemN2NTask]] = {
    "memnn": MemNNTask,
    "memn2n": MemN2NTask,
}
SIMULATED_STORY_COUNTS = {"memnn": 1_000, "memn2n": 12_000}  # strong supervision needs fewer
EXAMPLES_PER_INTENT = 3_000


def train_on_stories(
    kind: Kind,
    corpus_path: Path | None,
    output_directory: Path,
    preset: str = "chat",
    epochs: int | None = None,
    restarts: int = 1,
    device: str = "cpu",
    seed: int = 0,
) -> dict[str, Any]:
    """Returns the metrics on the last tenth of the stories, which is held out."""
    settings = get_preset(preset, PRESETS[kind]).with_epochs(epochs)
    rng = random.Random(seed)
    stories = (
        read_stories(corpus_path)
        if corpus_path
        else simulate_stories(SIMULATED_STORY_COUNTS[kind], rng)
    )
    training, validation = split_stories(stories)
    run = create_run(output_directory, (stories, settings), seed, restarts, device)
    task = train_task(kind, training, validation, settings, run)
    best = task.select_best_restart() if restarts > 1 else 0

    checkpoint, tokenizer = Checkpoint(output_directory), task.tokenizer
    checkpoint.write_bytes(TOKENIZER_FILENAME, tokenizer.model_proto)
    checkpoint.write_tensors(kind, extract_restart(task.model, best), torch.float32)
    intent_classifier = _fit_intent_classifier(training, tokenizer, rng)
    checkpoint.write_tensors("intent", intent_classifier.state_dict(), torch.float32)
    config = {"network": kind, "shape": asdict(task.model.config), "pieces": tokenizer.used_ids}
    checkpoint.write_config(config | task.save_extras(checkpoint, best))
    finish_run(run, checkpoint)
    return {
        "questions": sum(len(story.questions) for story in validation),
        "right": round(100 - task.compute_error_rates(validation)[best], 1),
    }


def split_stories(stories: Sequence[Conversation]) -> tuple[list[Conversation], list[Conversation]]:
    """Returns the training stories and the validation stories."""
    labelled = [story for story in stories if story.questions]
    if len(labelled) < 2:
        raise MemChatError("training needs at least two stories with questions; line 1 starts one")
    validation_count = max(1, len(labelled) // 10)
    return labelled[:-validation_count], labelled[-validation_count:]


def train_task(
    kind: Kind,
    training: Sequence[Conversation],
    validation: Sequence[Conversation],
    preset: Preset[Any],
    run: Run,
) -> MemNNTask | MemN2NTask:
    torch.manual_seed(run.seed)
    task = TASKS[kind](training, validation, preset, run)
    train_model(task, preset.training, run)
    return task


def _fit_intent_classifier(
    stories: Sequence[Conversation], tokenizer: SubwordTokenizer, rng: random.Random
) -> TokenIntentClassifier:
    texts_by_intent: dict[Intent, list[str]] = {
        "tells": [message.text for story in stories for message in story.messages],
        "asks": [label.phrasings[0] for story in stories for label in story.questions],
    }
    labels = [intent for intent in texts_by_intent for _ in range(EXAMPLES_PER_INTENT)]
    texts = [rng.choice(texts_by_intent[intent]) for intent in labels]
    batch = tokenizer(
        [convert_to_speech(text, rng) if rng.random() < 0.5 else text for text in texts]
    )
    # An unseen name is several hashed tokens, which must not turn a statement into a question.
    masks = (torch.rand(batch.shape) < 0.15) & (batch != PADDING_ID)
    repeat_counts = torch.where(masks, torch.randint(1, 5, batch.shape), 1)
    sentences = []
    for token_ids, mask, repeats in zip(batch, masks, repeat_counts, strict=True):
        token_ids, mask = token_ids.repeat_interleave(repeats), mask.repeat_interleave(repeats)
        hashed_ids = torch.randint(2, 2 + HASH_BUCKET_COUNT, token_ids.shape)
        sentences.append(torch.where(mask, hashed_ids, token_ids))
    model = TokenIntentClassifier(tokenizer.token_count)
    fit_classifier(model.classifier, [*map(model.compute_features, sentences)], labels, 400)
    return model
