import json

import pytest


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write_file


@pytest.fixture
def import_text(small_bot, write_file):
    return lambda name, content, **options: small_bot.import_files(
        write_file(name, content), **options
    )


@pytest.fixture
def chat(small_bot):
    return small_bot.chat()
