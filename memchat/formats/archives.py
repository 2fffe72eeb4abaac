"""Files, directories and zip archives as sources. Members are read in place, never extracted."""

import shutil
import zipfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO

from memchat.formats.source import ReadContext, Source

MAX_DEPTH = 2  # a zip in a zip
MAX_MEMBER_COUNT = 500_000
MAX_UNCOMPRESSED_BYTES = 20 * 10**9
MAX_COMPRESSION_RATIO = 400  # chats compress about tenfold
RATIO_EXEMPT_BYTES = 20 * 10**6

_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_MAX_SPOOL_MEMORY_BYTES = 10**6


def create_source(path: Path, context: ReadContext) -> Source:
    source = _create_file_source(path, context)
    if not path.is_dir():
        return source
    members = [
        _create_file_source(file, context)
        for file in sorted(path.rglob("*"))
        if not _is_hidden(file.relative_to(path)) and file.is_file()
    ]
    return _attach_members(source, members)


def list_children(container: Source) -> list[Source]:
    """The files directly in a directory or archive, then one source per subdirectory."""
    depth = len(container.path.parts)
    files = []
    subdirectories: dict[str, list[Source]] = {}
    for member in container.members or ():
        if len(member.path.parts) > depth + 1:
            subdirectories.setdefault(member.path.parts[depth], []).append(member)
        else:
            files.append(member)
    return files + [
        _attach_members(replace(container, path=container.path / name), members)
        for name, members in subdirectories.items()
    ]


def is_archive(source: Source) -> bool:
    if source.members is not None:
        return False
    return source.suffix == ".zip" or (not source.suffix and source.head.startswith("PK\x03\x04"))


@dataclass
class ArchiveBudget:
    """The limits that an archive shares with the archives nested in it."""

    compressed_bytes: int
    member_count: int = 0
    uncompressed_bytes: int = 0

    def charge_members(self, infos: list[zipfile.ZipInfo]) -> None:
        member_count = self.member_count + len(infos)
        size = self.uncompressed_bytes + sum(info.file_size for info in infos)
        if member_count > MAX_MEMBER_COUNT:
            raise ValueError(f"the archive has more files than the limit of {MAX_MEMBER_COUNT:,}")
        if size > MAX_UNCOMPRESSED_BYTES:
            raise ValueError(
                f"the archive expands beyond the limit of {MAX_UNCOMPRESSED_BYTES:,} bytes"
            )
        if size > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * self.compressed_bytes):
            raise ValueError(
                f"the archive expands beyond the limit of {MAX_COMPRESSION_RATIO} times its size"
            )
        self.member_count, self.uncompressed_bytes = member_count, size


def open_archive(source: Source, budget: ArchiveBudget, depth: int, stack: ExitStack) -> Source:
    """Return `source` with its members. `depth` is the number of enclosing archives."""
    if depth == MAX_DEPTH:
        raise ValueError(f"archives are nested over the limit of {MAX_DEPTH} deep")
    stream = stack.enter_context(source.open())
    if depth:
        # Each backward seek in a compressed member would decompress it again from the start.
        spool = stack.enter_context(SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES))  # noqa: SIM115
        shutil.copyfileobj(stream, spool)
        stream = spool
    try:
        archive = stack.enter_context(zipfile.ZipFile(stream))
    except zipfile.BadZipFile:
        raise ValueError("this is not a complete zip archive; it may be truncated") from None
    budget.charge_members(archive.infolist())
    members = [
        Source(
            source.path / name, info.file_size, partial(_open_member, archive, info), source.context
        )
        for info in sorted(archive.infolist(), key=lambda info: info.filename)
        if not info.is_dir() and not _is_hidden(name := _decode_member_name(info))
    ]
    return _attach_members(source, members)


def _create_file_source(path: Path, context: ReadContext) -> Source:
    return Source(path, path.stat().st_size, lambda: path.open("rb"), context)


def _attach_members(source: Source, members: list[Source]) -> Source:
    return replace(source, members=members, size=sum(member.size for member in members))


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _decode_member_name(info: zipfile.ZipInfo) -> PurePosixPath:
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:
        # Slack and macOS write UTF-8 without the flag, which zipfile decodes as CP437.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & _ENCRYPTED_FLAG:
        raise ValueError("the archive has a password; extract it, and import the directory")
    # zipfile decompresses the other methods with no bound on the memory that one block takes.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("the compression method is not deflate; extract the archive first")
    return archive.open(info)
