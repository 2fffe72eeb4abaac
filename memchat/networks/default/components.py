"""Loads the default network's models from a checkpoint."""

import threading
from functools import cached_property

from torch.nn.functional import normalize

from memchat.generalization.quantizer import EmbeddingQuantizer
from memchat.inference import pretrained
from memchat.inference.downloads import locate_models
from memchat.inference.t5 import AdapterMismatchError
from memchat.input.embeddings import WordEncoder, load_word_encoder
from memchat.input.intent import IntentClassifier
from memchat.input.question_type import QuestionTypeClassifier
from memchat.input.tagging import Tagger
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.config import DefaultConfig
from memchat.output.scorer import Scorer
from memchat.response.reader import Reader

# The names of the checkpoint's tensor files.
QUANTIZER, INTENT, QUESTION_TYPE = "space", "intent", "purpose"
ENCODER, TAGGER, SCORER, ADAPTER = "encoder", "tagger", "scorer", "adapter"


class Components:
    """Each model loads on first use: `recall` needs no reader, and training has only some."""

    def __init__(self, checkpoint: Checkpoint, config: DefaultConfig, use_adapter: bool) -> None:
        self._checkpoint = checkpoint
        self.config = config
        self._use_adapter = use_adapter
        locate_models([config.encoder.model, config.reader.model])  # later runs can be offline
        self._reader: Reader | None = None
        self._reader_lock = threading.Lock()

    @cached_property
    def word_encoder(self) -> WordEncoder:
        config = self.config.encoder
        student_weights = self._checkpoint.read_tensors(ENCODER) if config.student_layers else None
        try:
            return load_word_encoder(config, student_weights)
        except KeyError as error:
            raise self._checkpoint.create_error(f"{ENCODER}.safetensors lacks {error}") from None

    @cached_property
    def tagger(self) -> Tagger | None:
        tagger = Tagger(self.config.encoder.classifier_dimensions)
        return self._checkpoint.load_module(TAGGER, tagger) if self.config.has_tagger else None

    @cached_property
    def quantizer(self) -> EmbeddingQuantizer:
        quantizer = EmbeddingQuantizer(self.config.encoder.dimensions, self.config.cluster_count)
        self._checkpoint.load_module(QUANTIZER, quantizer)
        quantizer.centroids = normalize(quantizer.centroids)  # they are stored as int8
        return quantizer

    @cached_property
    def intent_classifier(self) -> IntentClassifier:
        dimensions = self.config.encoder.classifier_dimensions
        classifier = IntentClassifier(dimensions, intents=self.config.intents)
        return self._checkpoint.load_module(INTENT, classifier)

    @cached_property
    def question_classifier(self) -> QuestionTypeClassifier:
        classifier = QuestionTypeClassifier(self.config.encoder, self.config.question_types)
        return self._checkpoint.load_module(QUESTION_TYPE, classifier)

    @cached_property
    def scorer(self) -> Scorer:
        return self._checkpoint.load_module(SCORER, Scorer(self.config.encoder.dimensions))

    @property
    def reader(self) -> Reader:
        with self._reader_lock:  # loading it twice would take a gigabyte
            if self._reader is None:
                self._reader = self._load_reader()
            return self._reader

    def load_all(self) -> None:
        _ = self.intent_classifier, self.question_classifier, self.quantizer, self.scorer
        _ = self.word_encoder, self.tagger, self.reader

    def _load_reader(self) -> Reader:
        adapter = self._checkpoint.read_tensors(ADAPTER) if self._use_adapter else None
        try:
            model = pretrained.load_t5(self.config.reader, pretrained.get_precision(), adapter)
        except AdapterMismatchError as error:
            raise self._checkpoint.create_error(f"{ADAPTER}.safetensors: {error}") from None
        tokenizer = pretrained.load_reader_tokenizer(self.config.reader)
        return Reader(model, tokenizer, self.config.reader.has_markers)
