"""Trains MemNN's O and R on supporting facts and answers, with the margin ranking loss."""

import random
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from memchat.errors import MemChatError
from memchat.input.words import split_plain_words
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.config import Preset
from memchat.networks.papers.memnn import (
    MARGIN,
    Dictionary,
    EmbeddingScorer,
    MemNN,
    MemNNPredictor,
    list_answer_options,
    list_selectable_facts,
)
from memchat.networks.papers.memnn_features import (
    STOP,
    UNANSWERABLE,
    Bag,
    Fact,
    FeatureMap,
    MemNNConfig,
    RankingInput,
    Words,
)
from memchat.networks.papers.tokenizer import SubwordTokenizer
from memchat.research.datasets.conversations import Conversation, LabeledQuestion
from memchat.research.datasets.streams import convert_to_stream
from memchat.research.training.clusters import compute_spherical_kmeans
from memchat.research.training.papers.segmenter import fit_segmenter
from memchat.research.training.papers.trainer import Run

NEGATIVE_SAMPLE_COUNT = 30  # for each example at each step
MIN_WORD_DROPOUT_EXAMPLES = 3_000  # a smaller corpus is repeated, with other words dropped
MAX_CLUSTERS = 1_000
WORDS_PER_CLUSTER = 3


class StoryQuestion(NamedTuple):
    label: LabeledQuestion
    words: Words
    facts: list[Fact]  # those that precede it


RankingExample = tuple[RankingInput, int]  # with the index of the target candidate


class MemNNTask:
    def __init__(
        self,
        training: Sequence[Conversation],
        validation: Sequence[Conversation],
        preset: Preset[MemNNConfig],
        run: Run,
    ) -> None:
        self._config, self._training_config = preset
        self._run, self._validation = run, validation
        self.tokenizer = SubwordTokenizer.train(
            sorted({text for story in training for text in story.texts})
        )
        self._segmenter = None
        if self._config.use_segmenter:
            self._segmenter = fit_segmenter(training, self._config.dimensions, run.seed)
        questions = self._extract_questions(training)
        if any(label.answer and not label.supports for label, *_ in questions):
            raise MemChatError(
                "MemNN needs the supporting lines of every question; MemN2N trains without them"
            )
        self._closed_answers = self._find_closed_answers(questions)
        sentences = {
            words for _, question, facts in questions for words in (question, *dict(facts).values())
        }
        words = sorted(
            {word for sentence in sentences for word in sentence}.union(self._closed_answers)
        )
        output_examples, response_examples = self._build_examples(questions, words)
        dictionary = Dictionary(
            words,
            self._closed_answers,
            _list_features(output_examples),
            _list_features(response_examples),
        )
        self.model = MemNN(self._config, dictionary, run.restart_count).to(run.device)
        self._output_dataset = _RankingDataset(self.model.O, output_examples)
        self._response_dataset = _RankingDataset(self.model.R, response_examples)
        self.example_count = len(output_examples)

    def compute_loss(self, linear_start: bool) -> Tensor:
        batch_size = self._training_config.batch_size
        output_loss = self._output_dataset.compute_loss(batch_size)
        return output_loss + self._response_dataset.compute_loss(batch_size)

    def compute_validation_metric(self, linear_start: bool) -> None:
        """Inference takes longer than an epoch, so validation runs only at the end."""

    def compute_error_rates(self, stories: Sequence[Conversation]) -> list[float]:
        """Returns each restart's percentage."""
        predictor = MemNNPredictor(self.model)

        def predict_answer(question: StoryQuestion, restart: int) -> Words:
            hops = predictor.run_hops(question.words, lambda _: question.facts, restart)
            steps = predictor.decode_answer(question.words, [hop[0][0] for hop in hops], restart)
            return tuple(ranking[0][0] for ranking in steps)

        errors = [
            [
                predict_answer(question, restart) != self._get_answer_words(question.label)
                for restart in range(self._run.restart_count)
            ]
            for question in self._extract_questions(stories)
        ]
        return (100 * torch.tensor(errors).float().mean(0)).tolist()

    def select_best_restart(self) -> int:
        """By validation error, and then by training loss."""
        errors, losses = self.compute_error_rates(self._validation), self._run.curve[-1].loss
        return min(range(len(errors)), key=lambda restart: (errors[restart], losses[restart]))

    def save_extras(self, checkpoint: Checkpoint, restart: int) -> dict[str, Any]:
        """Writes the segmenter, and returns MemNN's own entries for config.json."""
        config: dict[str, Any] = {"dictionary": self.model.dictionary._asdict()}
        if self._segmenter:
            checkpoint.write_tensors("segmenter", self._segmenter.state_dict(), torch.float32)
            config["stream_words"] = self._segmenter.words
        return config | {"clusters": self._cluster_words(restart)}

    def _cluster_words(self, restart: int) -> dict[str, int]:
        """k-means over the words' rows of U_O, for cluster hashing (section 3.3)."""
        feature_ids = self.model.O.feature_ids
        words = [word for word in self.model.dictionary.words if f"memory {word}" in feature_ids]
        rows = [feature_ids[f"memory {word}"] for word in words]
        points = normalize(self.model.O.U[restart, rows].cpu())
        cluster_count = min(MAX_CLUSTERS, 1 + len(words) // WORDS_PER_CLUSTER)
        centroids = compute_spherical_kmeans(points, cluster_count)
        return dict(zip(words, (points @ centroids.T).argmax(1).tolist(), strict=True))

    def _extract_questions(self, stories: Sequence[Conversation]) -> list[StoryQuestion]:
        questions, rng = [], random.Random(self._run.seed)
        for story in stories:
            if self._segmenter:
                story = convert_to_stream(story, self._segmenter.find_segments, rng)
            facts = [
                Fact(time, split_plain_words(message.text))
                for time, message in enumerate(story.messages)
            ]
            questions += [
                StoryQuestion(label, split_plain_words(label.phrasings[0]), facts[: label.position])
                for label in story.questions
            ]
        return questions

    def _find_closed_answers(self, questions: Sequence[StoryQuestion]) -> list[str]:
        words = {
            word
            for label, _, facts in questions
            for word in self._get_answer_words(label)
            if not any(word in facts[index].words for index in self._get_support_indices(label))
        }
        return sorted(words - {UNANSWERABLE})

    def _get_answer_words(self, label: LabeledQuestion) -> Words:
        words = tuple(item.casefold() for item in label.answer) or (UNANSWERABLE,)
        return words if self._config.use_adaptive_memory else (",".join(words),)

    def _get_support_indices(self, label: LabeledQuestion) -> tuple[int, ...]:
        hop_count = self._config.hops
        if self._config.use_adaptive_memory:
            return tuple(dict.fromkeys(label.supports))[:hop_count]
        return (label.supports + label.supports[-1:] * hop_count)[:hop_count]

    def _build_examples(
        self, questions: list[StoryQuestion], vocabulary: list[str]
    ) -> tuple[list[RankingExample], list[RankingExample]]:
        """Returns O's examples and R's."""
        config, dropout = self._config, self._training_config.word_dropout
        rng, feature_map = random.Random(self._run.seed), FeatureMap(config, frozenset(vocabulary))
        output_examples: list[RankingExample] = []
        response_examples: list[RankingExample] = []
        copy_count = -(-MIN_WORD_DROPOUT_EXAMPLES // len(questions)) if dropout else 1
        for label, question, facts in questions * copy_count:
            if dropout:
                rate = rng.uniform(0, 2 * dropout)
                kept_words = {word for word in vocabulary if rng.random() > rate}
                feature_map = FeatureMap(config, kept_words.union(self._closed_answers))
            supports = [facts[index] for index in self._get_support_indices(label)]
            for hop in range(min(len(supports) + config.use_adaptive_memory, config.hops)):
                if candidates := list_selectable_facts(config, facts, supports[:hop]):
                    target = candidates.index(supports[hop]) if supports[hop:] else len(candidates)
                    ranking_input = feature_map.build_support_input(
                        question, supports[:hop], candidates
                    )
                    output_examples.append((ranking_input, target))
            if not supports and not config.use_adaptive_memory:  # O always returns supports
                supports = rng.choices(facts, k=config.hops)
            answer = self._get_answer_words(label)
            if config.use_adaptive_memory and label.answer:
                answer += (STOP,)
            for length, word in enumerate(answer):
                options = list_answer_options(self._closed_answers, supports, answer[:length])
                ranking_input = feature_map.build_answer_input(
                    question, supports, answer[:length], options
                )
                response_examples.append((ranking_input, options.index(word)))
        return output_examples, response_examples


def _list_features(examples: Sequence[RankingExample]) -> list[str]:
    bags = {bag for (context, candidates, _), _ in examples for bag in (context, *candidates)}
    return sorted({feature for bag in bags for _, feature in bag})


class _RankingDataset:
    """One scorer's examples, as tensors. Each distinct bag is stored once."""

    def __init__(self, scorer: EmbeddingScorer, examples: Sequence[RankingExample]) -> None:
        self._scorer = scorer
        inputs = [ranking_input for ranking_input, _ in examples]
        bag_ids: dict[Bag, int] = {}
        rows = [
            [bag_ids.setdefault(bag, len(bag_ids)) for bag in (context, *candidates)]
            for context, candidates, _ in inputs
        ]
        bins = [ids for bag in bag_ids for ids in scorer.get_feature_ids(bag)]
        to_tensor = partial(torch.tensor, dtype=torch.long, device=scorer.U.device)
        self._feature_ids = to_tensor([feature_id for ids in bins for feature_id in ids])
        self._lengths = to_tensor([*map(len, bins)]).view(len(bag_ids), -1)
        self._offsets = self._lengths.flatten().cumsum(0).view_as(self._lengths) - self._lengths
        self._bag_ids = pad_sequence([*map(to_tensor, rows)], True, padding_value=-1)
        time_signs = [to_tensor(ranking_input.padded_time_signs) for ranking_input in inputs]
        self._time_signs = pad_sequence(time_signs, True)
        self._fact_counts = to_tensor([[len(ranking_input.time_signs)] for ranking_input in inputs])
        self._targets = to_tensor([[target] for _, target in examples])

    def compute_loss(self, batch_size: int) -> Tensor:
        device = self._bag_ids.device
        batch = torch.randint(len(self._bag_ids), (batch_size,), device=device)
        context, candidates = self._bag_ids[batch].tensor_split([1], 1)
        targets, fact_counts = self._targets[batch], self._fact_counts[batch]
        indices = torch.arange(candidates.shape[1], device=device)
        # The target comes first, then the stop, and then random negatives.
        priorities = torch.rand(candidates.shape, device=device)
        priorities += 4 * (indices == targets) + (indices == fact_counts) - 8 * (candidates < 0)
        sampled = priorities.topk(min(1 + NEGATIVE_SAMPLE_COUNT, len(indices))).indices
        candidates = candidates.gather(1, sampled)
        embeddings = self._embed_bags(torch.cat([context, candidates.clamp(min=0)], 1))
        time_signs = self._time_signs[batch].gather(1, sampled)
        scores, recency_bonus = self._scorer(embeddings[:, :, 0], embeddings[:, :, 1:], time_signs)
        time_order = (targets - sampled).sign() * (torch.maximum(targets, sampled) < fact_counts)
        margins: Tensor = scores[..., :1] - scores + recency_bonus * time_order
        return ((MARGIN - margins).relu() * (candidates >= 0))[..., 1:].sum((1, 2))

    def _embed_bags(self, bag_ids: Tensor) -> Tensor:
        unique_ids, inverse = bag_ids.unique(return_inverse=True)
        lengths = self._lengths[unique_ids].flatten()
        offsets = lengths.cumsum(0) - lengths
        shifts = (self._offsets[unique_ids].flatten() - offsets).repeat_interleave(lengths)
        feature_ids = self._feature_ids[shifts + torch.arange(len(shifts), device=bag_ids.device)]
        embeddings = self._scorer.embed_bags(feature_ids, offsets)
        return embeddings.index_select(1, inverse.flatten()).view(
            len(embeddings), *bag_ids.shape, -1
        )
