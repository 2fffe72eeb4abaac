"""Trains the language model on a text, measures its perplexity, and samples from it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from memchat.errors import MemChatError
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.config import Preset
from memchat.networks.papers.language_model import LanguageModel, LanguageModelConfig
from memchat.networks.papers.presets import LANGUAGE_MODEL_PRESETS, get_preset
from memchat.research.datasets.files import read_text
from memchat.research.training.papers.trainer import create_run, finish_run, train_model

END_OF_LINE, UNKNOWN_WORD = "<eos>", "<unk>"
MAX_VOCABULARY_SIZE = 10_000
SEQUENCES_PER_BATCH = 16  # adjacent positions share their lookups, but correlate a batch
MIN_TEXT_WORDS = 64
EVALUATION_SEQUENCE_LENGTH, EVALUATION_BATCH_SIZE = 32, 32


def read_words(path: Path) -> list[str]:
    """Splits at whitespace, as in the Penn Treebank."""
    lines = read_text(path).splitlines()
    words = [word for line in lines if line.strip() for word in (*line.split(), END_OF_LINE)]
    if len(words) < MIN_TEXT_WORDS:
        raise MemChatError(f"{path} is too short: it needs at least {MIN_TEXT_WORDS} words")
    return words


class TextGenerator:
    """A language model with its vocabulary. `initial_context` fills the memory before a text."""

    def __init__(
        self, model: LanguageModel, vocabulary: Sequence[str], initial_context: Sequence[str]
    ) -> None:
        self.model = model
        self.vocabulary, self.initial_context = list(vocabulary), list(initial_context)
        self._word_ids = {word: index for index, word in enumerate(vocabulary)}

    @classmethod
    def load(cls, directory: Path) -> TextGenerator:
        checkpoint = Checkpoint(directory)
        config = checkpoint.read_config()
        if config.get("network") != "language":
            raise MemChatError(f"{directory} has no language model; see `memchat train language`")
        try:
            model = LanguageModel(LanguageModelConfig(**config["shape"]))
            return cls(
                checkpoint.load_module("language", model), config["words"], config["prelude"]
            )
        except (KeyError, TypeError) as error:
            raise checkpoint.create_error(f"config.json: {error}") from None

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.write_tensors("language", self.model.state_dict(), torch.float32)
        checkpoint.write_config(
            {
                "network": "language",
                "shape": asdict(self.model.config),
                "words": self.vocabulary,
                "prelude": self.initial_context,
            }
        )

    def encode_words(self, words: Sequence[str]) -> Tensor:
        """Returns the ids of `initial_context` and then of `words`."""
        unknown_id = self._word_ids[UNKNOWN_WORD]
        word_ids = [
            self._word_ids.get(word, unknown_id) for word in (*self.initial_context, *words)
        ]
        return torch.tensor(word_ids, device=self.model.A.device)

    def compute_log_probs(self, sequences: Tensor) -> Tensor:
        targets = sequences[:, self.model.config.memory_size :]
        log_probs: Tensor = self.model(sequences[:, :-1], targets)
        return log_probs

    @torch.no_grad()
    def compute_perplexity(self, words: Sequence[str]) -> float:
        length = EVALUATION_SEQUENCE_LENGTH
        word_ids = self.encode_words([*words, *[END_OF_LINE] * (-len(words) % length)])
        sequences = word_ids.unfold(0, self.model.config.memory_size + length, length)
        log_probs = torch.cat(
            [*map(self.compute_log_probs, sequences.split(EVALUATION_BATCH_SIZE))]
        )
        return math.exp(-log_probs.flatten()[: len(words)].mean())

    def sample_text(self, prompt: str, word_count: int, seed: int) -> str:
        generator, words = torch.Generator().manual_seed(seed), prompt.split()
        memory_size = self.model.config.memory_size
        for _ in range(word_count):
            context = self.encode_words(words[-memory_size:])[-memory_size:]
            probabilities = self.model.predict_next_word(context)
            probabilities[self._word_ids[UNKNOWN_WORD]] = 0
            words.append(self.vocabulary[int(probabilities.multinomial(1, generator=generator))])
        return "\n".join(line.strip() for line in " ".join(words).split(END_OF_LINE))


class LanguageModelTask:
    def __init__(
        self,
        training: Sequence[str],
        validation: Sequence[str],
        preset: Preset[LanguageModelConfig],
        device: str,
    ) -> None:
        by_frequency = [word for word, _ in Counter(training).most_common()]
        vocabulary = [*dict.fromkeys([END_OF_LINE, UNKNOWN_WORD, *by_frequency])][
            :MAX_VOCABULARY_SIZE
        ]
        self.model = LanguageModel(replace(preset.model, word_count=len(vocabulary))).to(device)
        memory_size = preset.model.memory_size
        initial_context = [*[END_OF_LINE] * memory_size, *training[-memory_size:]][-memory_size:]
        self.generator = TextGenerator(self.model, vocabulary, initial_context)
        length = preset.training.batch_size // SEQUENCES_PER_BATCH
        self._sequences = self.generator.encode_words(training).unfold(0, memory_size + length, 1)
        self._validation = validation
        self.example_count = len(training)

    def compute_loss(self, linear_start: bool) -> Tensor:
        indices = torch.randint(len(self._sequences), (SEQUENCES_PER_BATCH,))
        return -self.generator.compute_log_probs(self._sequences[indices]).sum()[None]

    def compute_validation_metric(self, linear_start: bool) -> Tensor:
        return torch.tensor([self.generator.compute_perplexity(self._validation)])


def train_language_model(
    text_path: Path,
    output_directory: Path,
    validation_path: Path | None = None,
    preset: str = "6-hops",
    epochs: int | None = None,
    device: str = "cpu",
    seed: int = 0,
) -> dict[str, Any]:
    """Without `validation_path`, the last tenth of the text is held out."""
    settings = get_preset(preset, LANGUAGE_MODEL_PRESETS).with_epochs(epochs)
    words = read_words(text_path)
    training_size = len(words) - (0 if validation_path else len(words) // 10)
    validation = read_words(validation_path) if validation_path else words[training_size:]
    run = create_run(output_directory, (words, validation, settings), seed, 1, device)
    torch.manual_seed(seed)
    task = LanguageModelTask(words[:training_size], validation, settings, device)
    train_model(task, settings.training, run)

    checkpoint = Checkpoint(output_directory)
    task.generator.save(checkpoint)
    finish_run(run, checkpoint)
    return {
        "epochs": len(run.curve),
        "validation perplexity": round(run.curve[-1].validation[0], 1),
    }
