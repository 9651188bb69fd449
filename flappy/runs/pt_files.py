"""`.pt` files that are known to be whole, and are read without running anything in them."""

import io
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from flappy.errors import BadInput
from flappy.system import files


def save(content: dict[str, Any], path: Path) -> None:
    torch.save(content, buffer := io.BytesIO())  # torch would hide the reason for a failed write
    files.write(path, buffer.getvalue())


def load(path: Path) -> Any:
    """Read a `.pt` file, or raise BadInput with words that go after the file's name."""
    if not path.is_file():
        raise BadInput("not a file" if path.exists() else "no such file")
    if not path.stat().st_size:
        raise BadInput("the file is empty")
    try:
        checked = _repacked(path)
    except OSError as error:
        raise BadInput(f"can't be read, or is damaged: {error.strerror}") from None
    except Exception:  # zipfile raises half a dozen types
        raise BadInput("not a flappy checkpoint, or one that is cut short or damaged") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(checked, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise BadInput("it holds pickled objects, which could run code; not loaded") from None
    except Exception:  # as many types again
        raise BadInput("not a flappy checkpoint, or a damaged one") from None


def _repacked(path: Path) -> io.BytesIO:
    """torch looks at no checksum, so it gets only what zipfile has read, which looks at all."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
        # torch.save never compresses, and a file that does could unpack to any size.
        if sum(entry.file_size for entry in source.infolist()) > path.stat().st_size:
            raise zipfile.BadZipFile
        for entry in source.infolist():
            copy.writestr(entry.filename, source.read(entry))
    buffer.seek(0)
    return buffer
