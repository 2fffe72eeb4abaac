"""The named model and training configurations that `--preset` selects."""

from collections.abc import Mapping
from dataclasses import replace

from memchat.errors import MemChatError
from memchat.networks.papers.config import Preset, TrainingConfig
from memchat.networks.papers.language_model import LanguageModelConfig
from memchat.networks.papers.memn2n import MemN2NConfig
from memchat.networks.papers.memnn_features import MemNNConfig

_ADAM = TrainingConfig(50, 0.01, steps_per_epoch=40, optimizer="adam", weight_decay=0.15)
_WORD_DROPOUT = replace(_ADAM, word_dropout=0.25)
_ADAPTIVE = MemNNConfig(hops=10, use_adaptive_memory=True)
_UNSEEN = replace(_ADAPTIVE, use_context_features=True, use_match_features=True)
_LINKS = replace(_UNSEEN, nonlinear=True, use_link_features=True)

MEMNN_PRESETS = {
    "chat": Preset(_LINKS, _WORD_DROPOUT),
    "k1-timeless": Preset(MemNNConfig(hops=1, write_time=False), _ADAM),
    "k1": Preset(MemNNConfig(hops=1), _ADAM),
    "2014": Preset(MemNNConfig(), _ADAM),
    "stream": Preset(MemNNConfig(use_segmenter=True), _ADAM),
    "unseen": Preset(_UNSEEN, _WORD_DROPOUT),
    "am": Preset(_ADAPTIVE, _ADAM),
    "am-ng": Preset(replace(_ADAPTIVE, max_ngram_size=3), _ADAM),
    "am-nl": Preset(replace(_ADAPTIVE, nonlinear=True), _ADAM),
    "am-multilinear": Preset(replace(_ADAPTIVE, bin_count=4), _ADAM),
    "am-ng-nl": Preset(replace(_ADAPTIVE, max_ngram_size=3, nonlinear=True), _ADAM),
    "links": Preset(replace(_LINKS, use_context_features=False, max_ngram_size=3), _ADAM),
}

_SGD = TrainingConfig(
    100, 0.01, lr_schedule="step", halving_epochs=25, max_gradient_norm=40, clip_per_matrix=True
)
_LS = replace(_SGD, learning_rate=0.005, linear_start_epochs=20)
_JOINT = replace(_LS, epochs=60, halving_epochs=15, linear_start_epochs=30)
_LS_RN = replace(_LS, empty_memory_fraction=0.1)
_JOINT_RN = replace(_JOINT, empty_memory_fraction=0.1)

# All but the first are columns of the paper's tables 1 and 3.
MEMN2N_PRESETS = {
    "chat": Preset(
        MemN2NConfig(48),
        TrainingConfig(50, 0.01, 64, steps_per_epoch=100, optimizer="adam", weight_decay=0.02),
    ),
    "bow": Preset(MemN2NConfig(encoding="bag"), _SGD),
    "pe": Preset(MemN2NConfig(), _SGD),
    "pe-ls": Preset(MemN2NConfig(), _LS),
    "pe-ls-rn": Preset(MemN2NConfig(), _LS_RN),
    "pe-ls-lw-rn-relu": Preset(MemN2NConfig(100, tying="layer-wise", relu=True), _LS_RN),
    "joint-1-hop": Preset(MemN2NConfig(50, hops=1), _JOINT),
    "joint-2-hops": Preset(MemN2NConfig(50, hops=2), _JOINT),
    "joint-3-hops": Preset(MemN2NConfig(50), _JOINT),
    "joint-rn": Preset(MemN2NConfig(50), _JOINT_RN),
    "joint-lw": Preset(MemN2NConfig(50, tying="layer-wise"), _JOINT),
    "joint-rn-10k": Preset(
        MemN2NConfig(50), replace(_JOINT_RN, epochs=20, halving_epochs=5, linear_start_epochs=10)
    ),
}

_PLATEAU = TrainingConfig(100, 0.01, batch_size=128, lr_schedule="plateau", max_gradient_norm=50)

LANGUAGE_MODEL_PRESETS = {
    "6-hops": Preset(LanguageModelConfig(), _PLATEAU),
    "7-hops": Preset(LanguageModelConfig(hops=7), _PLATEAU),
    "7-hops-200": Preset(LanguageModelConfig(hops=7, memory_size=200), _PLATEAU),
    "copying": Preset(
        LanguageModelConfig(
            hops=5,
            memory_size=150,
            dropout=0.15,
            gate_size=256,
            tied=True,
            use_copying=True,
            use_position_bias=True,
            shortlist_size=2_000,
        ),
        TrainingConfig(
            9, 0.003, batch_size=512, optimizer="adam", weight_decay=0.15, max_gradient_norm=500
        ),
    ),
}


def get_preset[Config](name: str, presets: Mapping[str, Preset[Config]]) -> Preset[Config]:
    if name not in presets:
        raise MemChatError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    return presets[name]
