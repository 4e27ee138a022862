"""Messages to an MCAP file, and back from that or from any ROS 2 bag."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Final

from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.rosbag2.reader import DirectoryReader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from bfm_ros.errors import ConfigError
from bfm_ros.files import replacing
from bfm_ros.recording.topics import JOINT_STATES, RECORDED, Message, Topic, full_name

# Before each topic's name in a file. Played under their own names, the commands would reach a driver, and the states
# a policy.
PREFIX = "/bfm_recording"

_BAG_VERSION: Final = 8  # the last whose QoS profiles Humble reads too


@cache
def message_types() -> Typestore:
    """ROS's standard messages, without ROS. Those that are recorded are the same from Humble to Kilted."""
    return get_typestore(Stores.ROS2_JAZZY)


def write_mcap(path: Path, messages: Sequence[Message], namespace: str = "") -> None:
    """Writes the messages of the robot in `namespace`, whole or not at all. Raises `ConfigError`."""
    with replacing(path) as new:
        bag = new.with_name("bag")
        writer = Writer(bag, version=_BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            connections = {}
            for topic in dict.fromkeys(message.topic for message in messages):
                connections[topic] = writer.add_connection(
                    PREFIX + full_name(topic.name, namespace),
                    topic.type,
                    typestore=message_types(),
                    offered_qos_profiles=[_qos(topic)],
                )
            for message in messages:
                writer.write(connections[message.topic], message.time, message.data)
        (written,) = bag.glob("*.mcap")
        written.replace(new)


class Bag:
    """The messages of one robot in an open recording or bag."""

    def __init__(self, reader: Reader, namespace: str | None) -> None:
        self._storage = reader.storage
        # The files' own lists of topics: the reader drops any that metadata.yaml describes otherwise.
        files = self._storage.storages if isinstance(self._storage, DirectoryReader) else [self._storage]
        connections = [connection for file in files for connection in file.connections]
        prefix = PREFIX if all(each.topic.startswith(f"{PREFIX}/") for each in connections) else ""
        names = [connection.topic.removeprefix(prefix) for connection in connections]

        self.namespace = _find_robot(Path(str(reader.path)), names, namespace)
        self._topics = {(prefix + full_name(topic.name, self.namespace), topic.type): topic for topic in RECORDED}
        self._connections = [each for each in connections if (each.topic, each.msgtype) in self._topics]
        self.count = sum(connection.msgcount for connection in self._connections)
        self.duration = reader.duration / 1e9  # s

    def messages(self) -> Iterator[Message]:
        """Those of the `RECORDED` topics, in order."""
        for connection, time, data in self._storage.messages(self._connections) if self._connections else ():
            yield Message(self._topics[connection.topic, connection.msgtype], time, data)


@contextmanager
def open_bag(path: Path, namespace: str | None = None) -> Iterator[Bag]:
    """Opens an .mcap or .db3 file, or a bag's folder. `namespace` chooses among several robots.

    Raises:
        ConfigError: if it is damaged, which may show only as the block reads it, or has no such robot.
    """
    if not path.exists():
        raise ConfigError(f"{path} does not exist")
    try:
        with Reader(path) as reader:
            yield Bag(reader, namespace)
    except ConfigError:
        raise
    except Exception as error:  # the errors of the storages, the decompressors and the decoder share no other base
        raise ConfigError(
            f"cannot read {path} as an .mcap file or a ROS 2 bag: {str(error).rstrip('.')}. "
            "If it was cut short, try `mcap recover` or `ros2 bag reindex`"
        ) from error


def _find_robot(path: Path, topics: list[str], namespace: str | None) -> str:
    suffix = f"/{JOINT_STATES.name}"
    found = sorted({name.removesuffix(suffix) or "/" for name in topics if name.endswith(suffix)})
    if not found:
        raise ConfigError(f"{path} has no {JOINT_STATES.name}; it has {', '.join(sorted(set(topics))) or 'no topics'}")
    if namespace is None and len(found) == 1:
        return found[0]
    if namespace is None or f"/{namespace.strip('/')}" not in found:
        raise ConfigError(f"{path} has robots in these namespaces: {', '.join(found)}. Choose one with --namespace")
    return namespace


def _qos(topic: Topic) -> interfaces.Qos:
    """What `ros2 bag play` publishes the topic with."""
    durability = interfaces.QosDurability
    unset = interfaces.QosTime(0, 0)
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=topic.latched or 10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if topic.latched else durability.VOLATILE,
        deadline=unset,
        lifespan=unset,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )
