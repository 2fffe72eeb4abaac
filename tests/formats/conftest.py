from contextlib import ExitStack

import pytest

from memchat.formats import Entry, archives
from memchat.formats.detection import FormatDetector
from memchat.formats.errors import wrap_source_errors
from memchat.formats.source import ReadContext
from memchat.importing.export_file import ExportFile
from tests.formats.files import encode_content


def read_path(path, **options):
    """Return the entries, skip reasons and summary notes of an import, without a store."""
    items, notes = [], []
    with ExitStack() as stack:
        detector = FormatDetector(None, stack)
        root = archives.create_source(path, ReadContext(**options))
        for name, source in detector.find_exports(root):
            with wrap_source_errors(source):
                reader = detector.formats[name](source)
                items += ExportFile(name, reader).read_entries()
            notes += reader.notes
    entries = [item for item in items if isinstance(item, Entry)]
    reasons = [item.reason for item in items if not isinstance(item, Entry)]
    return entries, reasons, detector.notes + notes


@pytest.fixture(scope="session")
def read_export(tmp_path_factory):
    """Write one file, and return its entries and skip reasons."""
    directory = tmp_path_factory.mktemp("exports")

    def read_export(name, content, **options):
        (path := directory / name).write_bytes(encode_content(content))
        return read_path(path, **options)[:2]

    return read_export


@pytest.fixture
def read_directory(tmp_path):
    """Write a directory tree, and return its texts and summary notes."""

    def read_directory(files, name="input"):
        for relative_path, content in files.items():
            (path := tmp_path / name / relative_path).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_content(content))
        entries, _, notes = read_path(tmp_path / name)
        return [entry.text for entry in entries], notes

    return read_directory
