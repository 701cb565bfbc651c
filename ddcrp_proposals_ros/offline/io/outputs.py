"""Atomic outputs, which are staged and then renamed, and which replace only earlier outputs of ddcrp."""

import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .output_formats import OutputFormat, is_earlier_output_file

_STAGING_PREFIX = ".ddcrp-partial-"
_NO_FORMAT = OutputFormat(())


@contextmanager
def stage_file(path: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, and rename that file to `path` if the block succeeds.

    Args:
        path: The output file.
        overwrite: Whether an earlier output at `path` may be replaced.
        inputs: Paths that are never replaced.

    Raises:
        ValueError: `path` exists and may not be replaced. This is checked before and after the block.
    """
    path = Path(path)

    def check_replaceable() -> None:
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is a directory or a device, but the output is a file")
        _require_overwrite(path, overwrite)
        if path.exists() and not is_earlier_output_file(path):
            raise _create_foreign_file_error(path)

    _protect_inputs([path], inputs)
    check_replaceable()
    with _create_staging_path(path) as staged:
        yield staged
        check_replaceable()
        _rename_to_target(staged, path)


@contextmanager
def stage_directory(
    path: Path, overwrite: bool = False, inputs: Iterable[Path] = (), output_format: OutputFormat = _NO_FORMAT
) -> Iterator[Path]:
    """Yield a temporary path, at which the caller creates a directory. Move its files to `path` if the block succeeds.

    Args:
        path: The output directory.
        overwrite: Whether `path` may have contents. An earlier output in it is then deleted, and other files stay.
        inputs: Files and directories whose contents are never deleted.
        output_format: Identifies the files of an earlier output.

    Raises:
        ValueError: `path` is not empty and `overwrite` is false, or an input or a foreign file would be replaced.
    """
    path, inputs = Path(path), list(inputs)
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file, but the output is a directory")
    _protect_inputs([path], inputs)
    earlier_files, foreign_files = output_format.classify_files(path)
    if foreign_files and not earlier_files:  # fail before the work if a name conflict is likely
        raise _create_foreign_file_error(min(foreign_files))
    if path.exists() and any(not entry.name.startswith(_STAGING_PREFIX) for entry in path.iterdir()):
        _require_overwrite(path, overwrite)
    subdirectories = _list_subdirectories(path, earlier_files)
    _protect_inputs([*earlier_files, *subdirectories], inputs)
    with _create_staging_path(path) as staged:
        yield staged
        if path.exists():
            _replace_files(staged, path, earlier_files & output_format.classify_files(path)[0])
        else:
            _rename_to_target(staged, path)


@contextmanager
def _create_staging_path(path: Path) -> Iterator[Path]:
    """Yield a path in a hidden directory on the file system of `path`, so that the final rename is atomic."""
    resolved = path.resolve()
    parent = next(directory for directory in (resolved, *resolved.parents) if directory.is_dir())
    if not os.access(parent, os.W_OK):
        raise ValueError(f"{path}: no permission to write in {parent}")
    try:
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=parent) as staging_directory:
            yield Path(staging_directory, resolved.name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # a failed write has no filename
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _rename_to_target(staged: Path, path: Path) -> None:
    """Rename `staged` to `path`, or to its target if it is a symbolic link, and create the parent directories."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(target)


def _replace_files(staged: Path, directory: Path, earlier_files: Collection[Path]) -> None:
    """Delete `earlier_files` and move the staged files into `directory`. Roll back on an error or an interrupt."""
    targets = {file: directory / file.relative_to(staged) for file in staged.rglob("*") if file.is_file()}
    for target in targets.values():
        if os.path.lexists(target) and target not in earlier_files:
            raise _create_foreign_file_error(target)
    backup_directory = Path(tempfile.mkdtemp(dir=staged.parent))
    moves = [(file, backup_directory / str(index)) for index, file in enumerate(earlier_files)]
    moves += sorted(targets.items(), key=lambda move: -len(move[0].parts))  # index files after the files they list
    with ExitStack() as rollback:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            rollback.callback(_move_existing_file, target, source)
            shutil.move(source, target)
        rollback.pop_all()
    for subdirectory in _list_subdirectories(directory, earlier_files):
        with suppress(OSError):  # it is not empty
            subdirectory.rmdir()


def _list_subdirectories(directory: Path, files: Iterable[Path]) -> list[Path]:
    """Return the directories between `directory` and `files`, children before their parents."""
    parents = {parent for file in files for parent in file.relative_to(directory).parents if parent.name}
    return [directory / parent for parent in sorted(parents, reverse=True)]


def _move_existing_file(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        shutil.move(source, target)


def _require_overwrite(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise ValueError(f"{path} already exists; pass --overwrite to replace it")


def _create_foreign_file_error(path: Path) -> ValueError:
    return ValueError(
        f"{path} already exists and is not an earlier output of this command, so --overwrite does not replace it; "
        "choose another output"
    )


def _protect_inputs(replaced_paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    sources = {Path(source).resolve(): source for source in inputs}
    for path in replaced_paths:
        if source := sources.get(path.resolve()):
            raise ValueError(f"{path}: writing there would replace the input {source}; choose another output")
