import pytest

from memchat.networks.migrations import RENAMED_KEYS, migrate_keys


def test_only_whole_key_components_of_the_named_section_are_renamed():
    stored = {"decoder.0.attended.up": 1, "encoder.3.attend.down": 2, "upper.alone": 3}
    assert migrate_keys("adapter", stored) == {
        "decoder.0.self_attn_out.lora_b": 1,
        "encoder.3.self_attn_qkv.lora_a": 2,
        "upper.alone": 3,
    }
    assert migrate_keys("intent", stored) == stored


@pytest.mark.parametrize("section", RENAMED_KEYS)
def test_current_keys_are_unchanged(section):
    current = dict.fromkeys(RENAMED_KEYS[section].values())
    assert len(current) == len(RENAMED_KEYS[section])
    assert migrate_keys(section, current) == current
