"""A ROS 2 bag into a bag: its pictures enhanced, and every other message copied byte for byte."""

from __future__ import annotations

import sqlite3
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Final, Iterator, Sequence

from ..enhancer import Enhancer
from ..errors import EnhanceError, InputError, reason
from ..files import PARTIAL_SUFFIX, check_output, write_failure
from .settings import Progress, Settings
from .summary import Summary
from .topics import MEASUREMENTS, TopicEnhancer, UnsupportedImageError

_STORAGES = {".mcap": "MCAP", ".db3": "SQLITE3"}
_METADATA = "metadata.yaml"
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_UNKNOWN_HASH = "RIHS01_" + "0" * 64
_HUMBLES_VERSION: Final = 8


def enhance_bag(
    enhancer: Enhancer, bag: Path, target: Path | None, topics: Sequence[str], settings: Settings, progress: Progress
) -> Summary:
    """`topics` are those to enhance. Without any, all that look like a camera's are."""
    if bag.suffix == ".bag" and bag.is_file():
        raise InputError(f"{bag}: is a ROS 1 bag; convert it with rosbags-convert first")
    if not find_spec("rosbags"):
        raise EnhanceError(f"{bag}: a bag needs rosbags and Python 3.10; in the checkout, run pip install '.[ros]'")
    from rosbags.rosbag2 import Reader, ReaderError, StoragePlugin, Writer

    name = bag.resolve().name if bag.is_dir() else bag.stem
    target = target or (bag.resolve() if bag.is_dir() else bag).with_name(
        f"{name}.enhanced{bag.suffix * bag.is_file()}"
    )
    _check_target(bag, target, settings.overwrite)
    is_mcap = bag.suffix == ".mcap" or any(bag.glob("*.mcap*"))
    storage = StoragePlugin[_STORAGES.get(target.suffix, "MCAP" if is_mcap else "SQLITE3")]
    try:
        with Reader(bag) as reader, _replacing(bag, target, settings.overwrite) as folder:  # noqa: SIM117
            with Writer(folder, version=_HUMBLES_VERSION, storage_plugin=storage) as writer:
                progress.begin(str(bag), reader.message_count)
                summary = _Copier(enhancer, bag, topics, settings).copy(reader, writer, progress)
    except ReaderError as error:
        raise InputError(f"{bag}: cannot be read ({reason(error)}); repair it with ros2 bag reindex") from error
    summary.outputs.append(target)
    return summary


def _check_target(bag: Path, target: Path, overwrite: bool) -> None:
    if target.resolve() in (bag.resolve(), *bag.resolve().parents) or bag.resolve() in target.resolve().parents:
        raise InputError(f"{target}: is the input, holds it or lies in it; choose another name with -o")
    if not target.is_dir() or target.suffix in _STORAGES:
        check_output(target, overwrite=overwrite and target.suffix in _STORAGES, source=bag)
    elif any(path.name != _METADATA and path.suffix not in _STORAGES for path in target.iterdir()):
        raise InputError(f"{target}: holds more than a bag; choose another name with -o")
    elif any(target.iterdir()) and not overwrite:
        raise InputError(f"{target}: already exists; pass --overwrite or choose another name with -o")


@contextmanager
def _replacing(bag: Path, target: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden place for the new bag, which becomes `target` only if the block succeeds."""
    try:
        with TemporaryDirectory(PARTIAL_SUFFIX, ".", target.parent) as work:
            folder = Path(work, target.name)
            yield folder
            _check_target(bag, target, overwrite)
            if target.is_dir():
                target.replace(f"{folder}.old")
            (next(folder.glob(f"*{target.suffix}")) if target.suffix in _STORAGES else folder).replace(target)
    except (OSError, sqlite3.Error) as error:
        raise write_failure(target, error) from error


class _Copier:
    def __init__(self, enhancer: Enhancer, bag: Path, topics: Sequence[str], settings: Settings) -> None:
        from rosbags.typesys import Stores, get_typestore

        self._enhancer, self._bag, self._named, self._denoise = enhancer, bag, topics, settings.denoise
        self._types: Any = get_typestore(Stores.LATEST)
        self._topics: dict[str, TopicEnhancer] = {}
        self._notes: dict[str, None] = {}
        self._summary = Summary()

    def copy(self, reader: Any, writer: Any, progress: Progress) -> Summary:
        images = sorted({one.topic for one in reader.connections if one.msgtype in _IMAGES})
        if not images or set(self._named) - set(images):
            remedy = f"give --topic one of {', '.join(images)}" if images else "check the bag"
            raise InputError(f"{self._bag}: has no {'such ' * bool(images)}image topic; {remedy}")
        for topic in self._named or images:
            self._topics[topic] = TopicEnhancer(self._enhancer, denoise=self._denoise)
        copies = {one.id: self._add_like(writer, one) for one in reader.connections}
        for name, value in (reader.storage.metadata.custom or {}).items():
            writer.set_custom_data(name, str(value))
        for connection, time, data in reader.messages():
            is_chosen = connection.topic in self._topics and connection.msgtype in _IMAGES
            writer.write(copies[connection.id], time, self._enhanced(connection, data) if is_chosen else data)
            progress.advance()
        self._summary.notes += self._notes
        return self._summary

    def _add_like(self, writer: Any, connection: Any) -> Any:
        """Bags from before Iron do not describe their types."""
        kind, definition, digest = connection.msgtype, connection.msgdef.data, connection.digest
        if kind in self._types.fielddefs and not definition:
            definition, digest = (
                self._types.generate_msgdef(kind, ros_version=2)[0],
                digest or self._types.hash_rihs01(kind),
            )
        for other in writer.connections:
            if (other.topic, other.msgtype, other.ext) == (connection.topic, kind, connection.ext):
                return other
        described = {"msgdef": definition, "rihs01": digest or _UNKNOWN_HASH}
        return writer.add_connection(connection.topic, kind, **described, **connection.ext._asdict())

    def _enhanced(self, connection: Any, data: bytes) -> Any:
        from rosbags.serde import SerdeError

        try:
            message = self._types.deserialize_cdr(data, connection.msgtype)
            if not self._named and getattr(message, "encoding", None) in MEASUREMENTS:
                raise UnsupportedImageError(f"{message.encoding} may be a measurement; name it with --topic if not")
            start = perf_counter()
            self._topics[connection.topic](message)
            self._summary.enhance_seconds += perf_counter() - start
        except UnsupportedImageError as error:
            self._notes[f"{connection.topic} is copied as it is: {error}"] = None
            return data
        except (InputError, SerdeError) as error:
            raise InputError(f"{self._bag}: {connection.topic}: {reason(error)}") from error
        self._summary.frames += 1
        self._notes[f"{connection.topic} is enhanced"] = None
        return self._types.serialize_cdr(message, connection.msgtype)
