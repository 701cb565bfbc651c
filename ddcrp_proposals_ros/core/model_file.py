"""Model files: named arrays in an .npz archive. They contain no pickles, so they load with any library version."""

import zipfile
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, TypeVar, cast

import numpy as np

from .arrays import Array

Model = TypeVar("Model")

FORMAT_VERSION = 3
LAST_HANDCRAFTED_FORMAT = 2  # up to this one, `default` and `accurate` have different models
# The `preset` of a file that contains only a pixel network. `read_model` accepts any file for it.
PIXEL_NETWORK_PRESET = "pixels"
PACKAGED_MODEL_DIRECTORY = Path(__file__).parent.parent / "models"


def write_model(file: IO[bytes], preset: str, arrays: dict[str, Array]) -> None:
    """Write `arrays` to `file` as a model for `preset`, in the current format."""
    np.savez_compressed(file, format_version=FORMAT_VERSION, preset=preset, **arrays)  # type: ignore[arg-type]


def read_model(model_file: str, preset: str, build: Callable[..., Model], *arguments: Hashable) -> Model:
    """Load a model file.

    Args:
        model_file: Path of the file, or "" for the packaged model of `preset`.
        preset: The preset that the file must have been trained for.
        build: Constructs the model from the file's arrays. It raises KeyError or ValueError for invalid ones.
        *arguments: Further arguments of `build`.

    Returns:
        The result of `build`, cached until the file changes.

    Raises:
        ValueError: If the file is missing, corrupt, too new or trained for another preset.
    """
    path = _resolve_path(model_file, preset)
    with _translate_errors(path):
        status = path.stat()
        signature = status.st_ino, status.st_mtime_ns, status.st_size
        return cast(Model, _load_model(path, signature, preset, build, *arguments))


def read_format_version(model_file: str, preset: str) -> int:
    """Return a model file's format version, without loading its weights. The arguments are those of `read_model`.

    Raises:
        ValueError: If the file is missing or corrupt.
    """
    path = _resolve_path(model_file, preset)
    with _translate_errors(path), path.open("rb") as file:
        return int(np.lib.npyio.NpzFile(file)["format_version"])


def _resolve_path(model_file: str, preset: str) -> Path:
    if model_file:
        return Path(model_file).expanduser()
    return PACKAGED_MODEL_DIRECTORY / ("paper.npz" if preset == "paper" else "default.npz")


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
        return
    except OSError as error:
        cause = error.strerror or str(error)
    except (zipfile.BadZipFile, zlib.error, EOFError, TypeError):
        cause = "the archive is damaged, or was not written by `ddcrp train`"
    except KeyError as error:
        cause = f"no array {error}, so it was not written by `ddcrp train`"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot use the model file {path}: {cause}")


@lru_cache(maxsize=8)
def _load_model(
    path: Path, file_signature: tuple[int, ...], preset: str, build: Callable[..., object], *arguments: Hashable
) -> object:
    """Cached, because each parameter change builds a new Proposer. `file_signature` only serves as a cache key."""
    with path.open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file))
    version, file_preset = int(arrays.pop("format_version")), str(arrays.pop("preset"))
    if version > FORMAT_VERSION:
        raise ValueError(f"format version is {version}, but this release reads up to {FORMAT_VERSION}: upgrade")
    is_shared = version > LAST_HANDCRAFTED_FORMAT and {preset, file_preset} == {"default", "accurate"}
    if preset not in (file_preset, PIXEL_NETWORK_PRESET) and not is_shared:
        if file_preset == PIXEL_NETWORK_PRESET:
            raise ValueError("it contains only a pixel network: pass it to `ddcrp train --pixels` to build a model")
        raise ValueError(f"it was trained for preset '{file_preset}', not '{preset}'")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"array '{name}' has values that are not finite")
    return build(arrays, *arguments)
