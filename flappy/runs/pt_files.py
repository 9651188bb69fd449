"""`.pt` files that are known to be whole, and are read without running anything in them."""

import io
import pickle
import struct
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from flappy.errors import BadInput
from flappy.system import files

# torch checks no checksum, and zip's own miss the headers and padding. So a CRC of the whole file
# goes in the zip's comment, which torch ignores. A file saved again by torch.save has no comment.
_SEAL = b"flappy crc32 %08x"
_SEAL_SIZE = len(_SEAL % 0)
_ZIP_START, _ZIP_END, _ZIP_END_SIZE = b"PK\3\4", b"PK\5\6", 22


def save(content: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    data = buffer.getbuffer()
    data[-2:] = struct.pack("<H", _SEAL_SIZE)  # the comment's length
    with files.replacing(path) as file:
        file.write(data)
        file.write(_SEAL % zlib.crc32(data))


def load(path: Path) -> Any:
    """Read a `.pt` file, or raise BadInput with words that go after the file's name."""
    if not path.is_file():
        raise BadInput("not a file" if path.exists() else "no such file")
    try:
        with path.open("rb") as file:
            start = file.read(len(_ZIP_START))
            file.seek(0)
            data = file.read() if start == _ZIP_START else b""
    except OSError as error:
        raise BadInput(f"can't be read: {error.strerror}") from None
    if not data:
        raise BadInput(
            "not a flappy checkpoint, or a damaged one" if start else "the file is empty"
        )
    _check_whole(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise BadInput("it holds pickled objects, which could run code; not loaded") from None
    except Exception:  # torch raises half a dozen types
        raise BadInput("not a flappy checkpoint") from None


def is_sealed(data: bytes) -> bool:
    """Whether the file ends with the checksum that `save` adds."""
    return data[-_ZIP_END_SIZE - _SEAL_SIZE :].startswith(_ZIP_END)


def _check_whole(data: bytes) -> None:
    damaged = BadInput("the file is damaged: its checksum doesn't match")
    if is_sealed(data):
        if data[-_SEAL_SIZE:] != _SEAL % zlib.crc32(memoryview(data)[:-_SEAL_SIZE]):
            raise damaged
    elif not (data[-_ZIP_END_SIZE:].startswith(_ZIP_END) and data.endswith(b"\0\0")):
        raise BadInput("the file is cut short or damaged")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # torch.save never compresses, and a file that does could unpack to any size.
            packed = sum(entry.file_size for entry in archive.infolist()) > len(data)
            intact = packed or archive.testzip() is None
    except Exception:  # as many types again
        raise damaged from None
    if packed:
        raise BadInput("not a flappy checkpoint")
    if not intact:
        raise damaged
