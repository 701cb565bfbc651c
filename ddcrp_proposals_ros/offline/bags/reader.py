"""ROS 1 bags and rosbag2 directories as a `Recording`."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from ...ros.decoding.zstd_transport import ZSTD_MAGIC
from . import list_storage_files
from .recording import Recording
from .records import MAX_TIME, Record, Topic
from .recovery.streams import decompress_stream, zstd
from .storage import StorageFile


@contextmanager
def open_bag(path: Path) -> Iterator["Bag"]:
    """Open a ROS 1 bag, a rosbag2 directory or one of its files. Raises ValueError if it holds no message."""
    with TemporaryDirectory(prefix="ddcrp-") as temporary_directory:
        yield Bag(path, Path(temporary_directory))


class Bag(Recording):
    """The storage files of one bag, which are never modified. Compressed files expand into `temporary_directory`."""

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        super().__init__(path)
        paths, expected_count = self._read_metadata() if path.is_dir() else ([path], 0)
        files = [file for file_path in paths if (file := self._open_file(file_path, temporary_directory))]
        self._files = sorted(files, key=lambda file: file.start_time)
        self.message_counts = sum((file.message_counts for file in files), Counter())
        if not self.message_counts:
            raise ValueError(self._describe_empty_bag())
        self.start_time = self._files[0].start_time
        if (missing_count := expected_count - self.message_counts.total()) > 0:
            self.add_warning(f"{path}: {missing_count} of the {expected_count} messages in metadata.yaml are lost")

    def read_records(self, topics: Collection[Topic], start: int = 0, stop: int = MAX_TIME) -> Iterator[Record]:
        for file in self._files:
            yield from map(_decompress_record, file.read_records(topics, start, stop))

    def _read_metadata(self) -> tuple[list[Path], int]:
        """Return the storage files and the expected message count, which is 0 if unknown."""
        metadata_path, existing_files = self.path / "metadata.yaml", list_storage_files(self.path)
        try:
            metadata = yaml.safe_load(metadata_path.read_bytes())["rosbag2_bagfile_information"]
            files = [self.path / Path(name).name for name in metadata["relative_file_paths"]]
            message_count = int(metadata.get("message_count", 0))
        except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
            self.add_warning(f"{metadata_path}: it is missing or invalid, so the recording may be incomplete")
            return existing_files, 0
        listed_names = {file.name.removesuffix(".zstd") for file in files}
        for file in existing_files:
            if file.name.removesuffix(".zstd") not in listed_names:
                self.add_warning(f"{file}: it is not listed in metadata.yaml, and is not read")
        return files, message_count

    def _open_file(self, path: Path, temporary_directory: Path) -> StorageFile | None:
        on_corruption = partial(self.add_warning, f"{path}: it is truncated or damaged; reading its intact messages")
        try:
            return StorageFile(_decompress_file(path, temporary_directory), on_corruption)
        except ValueError as error:
            self.add_warning(f"{path}: {error}")
        except OSError as error:
            if error.filename != str(path):
                raise
            self.add_warning(f"{path}: {error.strerror}")
        return None

    def _describe_empty_bag(self) -> str:
        if self._files:
            state = "is truncated or damaged, and holds no intact message" if self.warnings else "holds no messages"
            return f"{self.path}: it {state}"
        if self.path.is_dir() and not list_storage_files(self.path):
            return f"{self.path}: it is not a bag: the directory holds no .mcap or .db3 file"
        return self.warnings[-1]


def _decompress_file(path: Path, temporary_directory: Path) -> Path:
    """rosbag2 may compress whole files, but their readers need to seek."""
    if path.suffix != ".zstd":
        return path
    output_path = temporary_directory / path.stem
    with path.open("rb") as source:
        try:
            with output_path.open("wb") as target:
                decompress_stream(source, target, "zstd")
        except OSError as error:
            raise OSError(
                f"{path}: cannot decompress it into {temporary_directory.parent}: {error.strerror}; "
                "set TMPDIR to a directory with more space"
            ) from None
    return output_path


def _decompress_record(record: Record) -> Record:
    """rosbag2 may compress each message. The magic number identifies that even without metadata.yaml."""
    if record.is_ros1 or not record.data.startswith(ZSTD_MAGIC):
        return record
    try:
        return record._replace(data=zstd.decompress(record.data))
    except zstd.ZstdError:
        return record._replace(error=f"a compressed message on {record.topic.name} is corrupt")
