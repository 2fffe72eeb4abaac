from contextlib import closing

import pytest

from memchat.storage.backends import open_store
from memchat.storage.sqlite import postings


@pytest.fixture(params=["sqlite"])
def store(request, db, monkeypatch):
    """An empty store of each back end. A new back end adds a parameter here."""
    monkeypatch.setattr(postings, "MAX_RECENT_POSTINGS", 4)  # so that small tests create runs
    monkeypatch.setattr(postings, "TARGET_RUN_LENGTH", 8)
    with closing(open_store(db)) as opened:
        yield opened
