"""ROS 1 and ROS 2 bags. Needs the `bags` extra."""

import importlib.util
import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from foveal.ingest.recordings.entries import Choices, Frame, Recording, Skip, checked, require
from foveal_client.errors import BadImage, BadRequest
from foveal_client.robots.messages import TWIST, image_of

MARKS = ("*.bag", "*.db3", "*.mcap")
SAME_MOMENT = 100_000_000
"""Nanoseconds within which a frame takes the nearest message, even a later one."""

Values = dict[str, float]


def _twist(twist: Any) -> Values:
    return {name: getattr(getattr(twist, part), axis) for name, (part, axis) in TWIST.items()}


def _drive(drive: Any) -> Values:
    return {"steering_angle": drive.steering_angle, "speed": drive.speed}


def _pose(pose: Any) -> Values:
    q = pose.orientation
    heading = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
    return {"x": pose.position.x, "y": pose.position.y, "heading": heading}


_CAMERAS = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_COMMANDS: dict[str, Callable[[Any], Values]] = {
    "geometry_msgs/msg/Twist": _twist,
    "geometry_msgs/msg/TwistStamped": lambda message: _twist(message.twist),
    "ackermann_msgs/msg/AckermannDrive": _drive,
    "ackermann_msgs/msg/AckermannDriveStamped": lambda message: _drive(message.drive),
}
_VALUES = _COMMANDS | {
    "geometry_msgs/msg/PoseStamped": lambda message: _pose(message.pose),
    "geometry_msgs/msg/PoseWithCovarianceStamped": lambda message: _pose(message.pose.pose),
    "nav_msgs/msg/Odometry": lambda message: _pose(message.pose.pose),
}


def open_bag(path: Path, choices: Choices) -> Recording | None:
    if not ((path / "metadata.yaml").is_file() or any(map(path.match, MARKS))):
        return None
    if not importlib.util.find_spec("rosbags"):
        raise BadRequest("ROS bags need rosbags; in foveal's folder, run: pip install '.[bags]'")
    with closing(_open(path)) as bag:
        cameras = _topics(bag, _CAMERAS)
        colour = [topic for topic in cameras if "depth" not in topic.lower()] or cameras
        raw = [topic for topic in colour if topic.removesuffix("/compressed") not in colour]
        raw += [topic for topic in colour if not topic.endswith("/compressed")]
        camera = choices.camera or _only(raw, "--camera")
        if camera is None:
            raise BadRequest(f"{path} has no camera images; its topics: {', '.join(bag.topics)}")
        commands = _topics(bag, _COMMANDS)
        usual = "/cmd_vel" if "/cmd_vel" in commands else None
        sources = choices.values or list(filter(None, [usual or _only(commands, "--values")]))
        require([camera], cameras, "camera topic")
        require(sources, _topics(bag, _VALUES), "topic of commands or poses")
        series = [_Series(bag, topic) for topic in sources]
        length = bag.topics[camera].msgcount
    return Recording("ROS bag", length, _entries(path, camera, series, choices))


def _open(path: Path) -> Any:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:
        bag = AnyReader([path], default_typestore=get_typestore(Stores.LATEST))
        bag.open()
    except Exception as error:  # each storage format fails in its own way
        raise BadRequest(f"cannot read the bag {path}: {error}") from None
    return bag


def _topics(bag: Any, kinds: Collection[str]) -> list[str]:
    return [name for name, topic in bag.topics.items() if topic.msgtype in kinds and topic.msgcount]


def _only(topics: list[str], option: str) -> str | None:
    if len(set(topics)) > 1:
        raise BadRequest(f"choose a topic with {option}: {', '.join(sorted(set(topics)))}")
    return topics[0] if topics else None


class _Series:
    """One topic's values over time."""

    def __init__(self, bag: Any, topic: str) -> None:
        self.topic = topic
        try:
            timed = [
                (time, _VALUES[source.msgtype](bag.deserialize(data, source.msgtype)))
                for source, time, data in bag.messages(bag.topics[topic].connections)
            ]
        except Exception as error:
            raise BadRequest(f"cannot read the topic {topic}: {error}") from None
        timed.sort(key=lambda pair: pair[0])
        self._times = [time for time, _ in timed]
        # Most robots use two of a twist's six numbers.
        used = {name for _, values in timed for name, value in values.items() if value}
        unused = TWIST.keys() - used - {"linear_x", "angular_z"}
        self._values = [{k: v for k, v in values.items() if k not in unused} for _, values in timed]

    def at(self, time: int) -> Values | None:
        """A command holds until the next, however long that is: keyboards send only changes."""
        later = bisect_right(self._times, time)
        if later < len(self._times):
            since = time - self._times[later - 1] if later else math.inf
            if self._times[later] - time < min(since, SAME_MOMENT):
                return self._values[later]
        return self._values[later - 1] if later else None


def _entries(
    path: Path, camera: str, series: list[_Series], choices: Choices
) -> Iterator[Frame | Skip]:
    def load(data: bytes, kind: str) -> Any:
        try:
            message = bag.deserialize(data, kind)
        except Exception:
            raise BadImage("the message is damaged") from None
        return image_of(message)

    with closing(_open(path)) as bag:
        for message in _messages(bag, camera):
            if isinstance(message, Skip):
                yield message
                continue
            source, time, data = message
            name = f"{camera} at {time // 10**9}.{time % 10**9:09}"
            values: Values = {}
            for one in series:
                if (found := one.at(time)) is None:
                    yield Skip(name, f"nothing had been sent on {one.topic} yet")
                    break
                values |= found
            else:
                yield checked(name, partial(load, data, source.msgtype), values, choices)


def _messages(bag: Any, topic: str) -> Iterator[tuple[Any, int, bytes] | Skip]:
    try:
        yield from bag.messages(bag.topics[topic].connections)
    except Exception as error:
        yield Skip("the rest of the bag", f"it is damaged: {error}")
