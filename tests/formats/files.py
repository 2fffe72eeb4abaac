"""Builds input files."""

import io
import json
import zipfile


def encode_content(content):
    """Bytes and strings are taken as they are, and anything else is serialized as JSON."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


def create_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, encode_content(content))
    return buffer.getvalue()


def set_zip_flags(data, flags):
    """Overwrite every member's general-purpose flags, which zipfile does not let a caller set."""
    patched = bytearray(data)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        position = archive.start_dir
        for info in archive.infolist():
            position = data.index(b"PK\x01\x02", position)
            for offset in (info.header_offset + 6, position + 8):
                patched[offset : offset + 2] = flags.to_bytes(2, "little")
            position += 4
    return bytes(patched)
