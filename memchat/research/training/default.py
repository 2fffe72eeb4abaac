"""Trains the default network's components in order, skipping those already in the directory."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from memchat.inference import pretrained
from memchat.inference.t5 import Weights
from memchat.input.intent import IntentClassifier
from memchat.input.question_type import QuestionTypeClassifier
from memchat.input.tagging import Tagger
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.components import (
    ADAPTER,
    ENCODER,
    INTENT,
    QUANTIZER,
    QUESTION_TYPE,
    SCORER,
    TAGGER,
)
from memchat.networks.default.config import write_default_config
from memchat.networks.default.network import DefaultNetwork
from memchat.output.scorer import Scorer
from memchat.research.training import calibration, classifiers
from memchat.research.training.adapter import fit_adapter
from memchat.research.training.augmentation import Episode, build_episode
from memchat.research.training.clusters import fit_quantizer
from memchat.research.training.config import DEFAULT_RECIPE, Recipe, read_recipe
from memchat.research.training.distillation import distill_encoder
from memchat.research.training.distractors import build_large_chat_episodes
from memchat.research.training.histories import build_history_episodes
from memchat.research.training.reader_examples import collect_reader_examples, collect_reader_inputs
from memchat.research.training.reader_targets import (
    TrainingExample,
    read_examples,
    serialize_examples,
)
from memchat.research.training.replay import (
    Replayer,
    RetrievalState,
    build_episodes,
    build_life_episodes,
)
from memchat.research.training.scorer import collect_hops, fit_scorer
from memchat.research.training.sources import (
    Split,
    read_distillation_texts,
    read_sources,
    sample_at_most,
)
from memchat.research.training.utterances import build_utterances

UNFINISHED_SUFFIX = ".unfinished"


def train_default(
    corpora_directory: Path,
    data_directory: Path,
    output_directory: Path,
    seed: int,
    step_count: int | None = None,
    initial_directory: Path | None = None,
    device: str = "cpu",
    recipe_path: Path | None = None,
    last_component: str | None = None,
) -> dict[str, Any]:
    """Returns the validation metrics, or none if it stops after `last_component`.

    `step_count` and `initial_directory` apply to the adapter.
    """
    recipe = read_recipe(recipe_path or DEFAULT_RECIPE)
    recipe = replace(
        recipe, adapter=replace(recipe.adapter, steps=step_count or recipe.adapter.steps)
    )
    adapter = Checkpoint(initial_directory).read_tensors(ADAPTER) if initial_directory else None
    checkpoint = Checkpoint(output_directory)
    trainer = DefaultTrainer(
        corpora_directory, data_directory, checkpoint, recipe, seed, torch.device(device)
    )
    stages: dict[str, Callable[[random.Random], dict[str, Tensor]]] = {
        ENCODER: trainer.train_encoder,
        QUANTIZER: trainer.train_quantizer,
        INTENT: trainer.train_intent_classifier,
        QUESTION_TYPE: trainer.train_question_classifier,
        TAGGER: trainer.train_tagger,
        SCORER: trainer.train_scorer,
        ADAPTER: partial(trainer.train_adapter, adapter),
    }
    if not recipe.network.encoder.student_layers:
        del stages[ENCODER]
    for name, train_component in stages.items():
        if not checkpoint.has_tensors(name):
            torch.manual_seed(seed)
            checkpoint.write_tensors(name, train_component(random.Random(f"{seed} {name}")))
        if name == last_component:
            return {}
    metrics = trainer.calibrate_confidence(random.Random(f"{seed} validation"))
    for temporary_path in output_directory.glob(f"*{UNFINISHED_SUFFIX}"):
        temporary_path.unlink()
    return metrics


class DefaultTrainer:
    def __init__(
        self,
        corpora_directory: Path,
        data_directory: Path,
        checkpoint: Checkpoint,
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        self.sources = read_sources(corpora_directory, data_directory, recipe.data, seed)
        self.config = recipe.network
        self.network = DefaultNetwork(checkpoint, self.config)
        self._components = self.network.components
        self._data_directory, self._checkpoint = data_directory, checkpoint
        self._recipe, self._seed, self._device = recipe, seed, device

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.network, self.sources.small_talk)

    @cached_property
    def utterances(self) -> list[classifiers.EncodedUtterance]:
        return self._encode_utterances(self.sources.training)

    def train_encoder(self, rng: random.Random) -> dict[str, Tensor]:
        encoder, progress_path = self.config.encoder, self._get_temporary_path(ENCODER)
        texts = read_distillation_texts(self.sources, self._data_directory, encoder, rng)
        utterances = [
            item for _ in range(2) for item in build_utterances(self.sources.training, rng)
        ]
        return distill_encoder(
            encoder, self._recipe.distillation, texts, utterances, self._device, progress_path, rng
        )

    def train_quantizer(self, rng: random.Random) -> dict[str, Tensor]:
        encoder = self._components.word_encoder
        return fit_quantizer(encoder, self.sources, self.config.cluster_count, rng)

    def train_intent_classifier(self, rng: random.Random) -> dict[str, Tensor]:
        dimensions = self.config.encoder.classifier_dimensions
        classifier = IntentClassifier(dimensions, intents=self.config.intents)
        return self._fit_head(classifiers.fit_intent_classifier, classifier)

    def train_question_classifier(self, rng: random.Random) -> dict[str, Tensor]:
        classifier = QuestionTypeClassifier(self.config.encoder, self.config.question_types)
        return self._fit_head(classifiers.fit_question_classifier, classifier)

    def train_tagger(self, rng: random.Random) -> dict[str, Tensor]:
        return self._fit_head(
            classifiers.fit_tagger, Tagger(self.config.encoder.classifier_dimensions)
        )

    def train_scorer(self, rng: random.Random) -> dict[str, Tensor]:
        sources, replay = self.sources, self.replayer.replay_episodes
        collect = partial(collect_hops, components=self._components)
        episodes = self._build_episodes(sources.training, 1, rng)
        episodes += build_history_episodes(sources.histories, rng)
        base_hops = replay(episodes, collect, "Collecting hops")
        episodes = [build_episode(chat, rng, store_questions=False) for chat in sources.real_chats]
        hard_hops = replay(episodes, collect, "Collecting hops in real chats")
        episodes, distractors = build_large_chat_episodes(sources, rng)
        hard_hops += replay(episodes, collect, "Collecting hops in a large chat", distractors)
        scorer = Scorer(self.config.encoder.dimensions).to(self._device)
        fit_scorer(scorer, base_hops, hard_hops, rng)
        return scorer.state_dict()

    def train_adapter(
        self, initial_adapter: Weights | None, rng: random.Random
    ) -> dict[str, Tensor]:
        examples_rng = random.Random(rng.random())  # so that a resumed run has the same batches
        examples_path = self._get_temporary_path("examples")
        if not examples_path.exists():
            content = serialize_examples(self.build_reader_examples(examples_rng))
            self._checkpoint.write_bytes(examples_path.name, content)
        dtype = (
            pretrained.get_training_precision() if self._device.type == "cpu" else torch.bfloat16
        )
        model = pretrained.load_t5(self.config.reader, dtype).to(self._device)
        progress_path = self._get_temporary_path(ADAPTER)
        return fit_adapter(
            model,
            read_examples(examples_path),
            self._recipe.adapter,
            initial_adapter,
            progress_path,
            rng,
        )

    def build_reader_examples(self, rng: random.Random) -> list[TrainingExample]:
        tokenizer = pretrained.load_reader_tokenizer(self.config.reader)
        collect = partial(collect_reader_examples, network=self.network, tokenizer=tokenizer)
        data = self._recipe.data
        episodes = self._build_episodes(self.sources.training, data.template_questions, rng)
        return self.replayer.replay_episodes(episodes, collect, "Collecting reader examples")

    def predict_validation_answers(self, rng: random.Random) -> list[calibration.Prediction]:
        reader = self._components.reader

        def predict_answers(state: RetrievalState) -> list[calibration.Prediction]:
            inputs = collect_reader_inputs(state, self.network)
            return [calibration.predict_answer(reader, item) for item in inputs]

        episodes = self._build_episodes(self.sources.validation, 1, rng)
        return self.replayer.replay_episodes(episodes, predict_answers, "Validating")

    def calibrate_confidence(self, rng: random.Random) -> dict[str, Any]:
        """Writes config.json, which completes the network, and returns the validation metrics."""
        predictions = self.predict_validation_answers(rng)
        fitted = calibration.fit_calibration(predictions, self._recipe.answer_threshold)
        write_default_config(self._checkpoint, replace(self.config, calibration=fitted))
        return calibration.compute_metrics(predictions, fitted) | self.evaluate_classifiers()

    def evaluate_classifiers(self) -> dict[str, dict[str, float]]:
        components = self._components
        assert components.tagger is not None
        heads = components.intent_classifier, components.question_classifier, components.tagger
        return classifiers.compute_accuracies(
            *heads, self._encode_utterances(self.sources.validation)
        )

    def _build_episodes(
        self, split: Split, template_questions: int, rng: random.Random
    ) -> list[Episode]:
        small_talk = self.sources.small_talk
        episodes = build_episodes(split, small_talk, rng)
        episodes += build_life_episodes(split, small_talk, template_questions, rng)
        return sorted(
            episodes, key=len, reverse=True
        )  # no worker is left with a long one at the end

    def _encode_utterances(self, split: Split) -> list[classifiers.EncodedUtterance]:
        rng, max_count = (
            random.Random(f"{self._seed} utterances"),
            self._recipe.data.classifier_utterances,
        )
        utterances = sample_at_most(build_utterances(split, rng), max_count, rng)
        return classifiers.encode_utterances(self._components.word_encoder, utterances)

    def _fit_head[Head: torch.nn.Module](
        self,
        fit: Callable[[Head, Sequence[classifiers.EncodedUtterance], int, torch.device], None],
        head: Head,
    ) -> dict[str, Tensor]:
        fit(head, self.utterances, self._recipe.classifier_steps, self._device)
        return head.state_dict()

    def _get_temporary_path(self, name: str) -> Path:
        return self._checkpoint.directory / f"{name}{UNFINISHED_SUFFIX}"
