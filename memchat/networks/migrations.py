"""Maps the keys that memchat 0.1.0 wrote in a network's files to today's attribute names."""

from collections.abc import Mapping
from typing import Any

# By tensor file or config section. Each entry renames one component of a dotted key, so no new
# name may also be an old name in the same section.
RENAMED_KEYS = {
    "adapter": {
        "attend": "self_attn_qkv",
        "attended": "self_attn_out",
        "consult": "cross_attn_q",
        "offer": "cross_attn_kv",
        "consulted": "cross_attn_out",
        "gate": "gate_proj",
        "widen": "up_proj",
        "narrow": "down_proj",
        "down": "lora_a",
        "up": "lora_b",
    },
    "calibration": {"right": "exact_match_weights", "partly_right": "partial_match_weights"},
    "descent": {"optimiser": "optimizer", "done": "completed_steps"},  # in adapter.unfinished
    "dictionary": {"features_of_o": "output_features", "features_of_r": "response_features"},
    "intent": {"vectors": "embeddings"},
    "language": {"leanings": "position_bias", "gated": "gated_layer"},
    "memnn": {"times": "time_weights"},
    "shape": {
        "pieces": "token_count",
        "width": "sentence_width",
        "contexts": "use_context_features",
        "matches": "use_match_features",
        "segments": "use_segmenter",
        "stops": "use_adaptive_memory",
        "grams": "max_ngram_size",
        "bins": "bin_count",
        "links": "use_link_features",
        "words": "word_count",
        "copies": "use_copying",
        "leans": "use_position_bias",
        "gates": "gate_size",
        "common_words": "shortlist_size",
    },
    "purpose": {"form": "type_head", "role": "role_head"},
    "scorer": {
        "word_gist": "word_projection",
        "question_gist": "question_projection",
        "slot_gist": "slot_projection",
        "weigh": "term_weighting",
        "alone": "pointwise_mlp",
        "in_context": "context_mlp",
        "second_look": "refinement",
        "verdict": "output_head",
        "stop": "stop_head",
    },
    "space": {"centres": "centroids"},
}


def migrate_keys[Value](section: str, values: Mapping[str, Value]) -> dict[str, Value]:
    new_names = RENAMED_KEYS.get(section, {})
    return {
        ".".join(new_names.get(name, name) for name in key.split(".")): value
        for key, value in values.items()
    }


def migrate_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        section: migrate_keys(section, value) if isinstance(value, dict) else value
        for section, value in config.items()
    }
