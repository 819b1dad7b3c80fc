"""ROS 1 and ROS 2 bags, and the images in their messages."""

import io
import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from foveal_client import BadImage
from foveal_client.robots.messages import image_of
from support.scenes import encoded, view

SECOND = 10**9


class Bag:
    def __init__(self, folder, kind):
        self.ros1 = kind == "bag"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        self.path = folder / ("drive.bag" if self.ros1 else "drive")
        if self.ros1:
            self.writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin[kind.upper()]
            self.writer = rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        self.writer.open()
        self.connections = {}

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def stamped(self, kind, *fields):
        stamp = self.make("builtin_interfaces/Time", 0, 0)
        return self.make(kind, self.make("std_msgs/Header", *[0] * self.ros1, stamp, ""), *fields)

    def write(self, topic, seconds, message):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(
            self.connections[topic], round(seconds * SECOND), serialize(message, kind)
        )

    def image(self, topic, seconds, pixels):
        rows = np.pad(pixels[..., ::-1].reshape(48, -1), ((0, 0), (0, 8)))
        fields = 48, 64, "bgr8", 0, rows.shape[1], rows.ravel()
        self.write(topic, seconds, self.stamped("sensor_msgs/Image", *fields))

    def command(self, topic, seconds, linear, angular):
        vectors = (
            self.make("geometry_msgs/Vector3", *v) for v in ([linear, 0, 0], [0, 0, angular])
        )
        self.write(topic, seconds, self.make("geometry_msgs/Twist", *vectors))


@pytest.mark.parametrize("kind", ["bag", "sqlite3", "mcap"])
def test_each_frame_takes_the_command_in_force(importer, tmp_path, kind):
    bag = Bag(tmp_path, kind)
    bag.command("/cmd_vel", 2.01, 0.5, 0.1)  # just after its frame
    bag.command("/cmd_vel", 4.5, 0.25, -0.1)
    for second in range(1, 6):
        bag.image("/camera", second, view(second))
    bag.writer.close()
    assert list(importer(bag.path, "--route", "lap")["skipped"]) == ["/camera at 1.000000000"]
    first, second = {"linear_x": 0.5, "angular_z": 0.1}, {"linear_x": 0.25, "angular_z": -0.1}
    assert importer.values("lap") == [first, first, first, second]
    assert np.array_equal(Image.open(io.BytesIO(importer.client.route_image("lap", 0))), view(2))
    assert [importer(bag.path)["added"] for _ in range(2)] == [4, 0]


def test_topics_are_chosen_and_never_guessed(importer, tmp_path):
    bag = Bag(tmp_path, "sqlite3")
    bag.image("/left", 1, view(0))
    for second, data in enumerate([encoded(view(1), "JPEG"), b"broken"], 1):
        data = np.frombuffer(data, np.uint8)
        bag.write("/right", second, bag.stamped("sensor_msgs/CompressedImage", "jpeg", data))
    bag.command("/joy", 1, 1, 0)
    bag.command("/planner", 1, 2, 0)
    turned = bag.make("geometry_msgs/Quaternion", 0, 0, math.sin(0.25), math.cos(0.25))
    pose = bag.make("geometry_msgs/Pose", bag.make("geometry_msgs/Point", 3, 4, 0), turned)
    bag.write("/pose", 1, bag.stamped("geometry_msgs/PoseStamped", pose))
    bag.writer.close()
    assert "--camera: /left, /right" in importer.refusal(bag.path)
    assert "--values: /joy, /planner" in importer.refusal(bag.path, "--camera", "/right")
    report = importer(bag.path, "--camera", "/right", "--values", "/planner", "--values", "/pose")
    assert len(report["skipped"]) == 1
    expected = {"linear_x": 2, "angular_z": 0, "x": 3, "y": 4, "heading": 0.5}
    assert importer.values() == [pytest.approx(expected)]


def test_a_cut_bag_is_named(importer, tmp_path):
    bag = Bag(tmp_path, "bag")
    bag.image("/camera", 1, view(0))
    bag.writer.close()
    bag.path.write_bytes(bag.path.read_bytes()[:6000])
    assert "cannot read the bag" in importer.refusal(bag.path)


def message(encoding, rows, width=2, **changes):
    rows = np.pad(np.array(rows, np.uint8), ((0, 0), (0, 3)), constant_values=77)
    fields = {"height": len(rows), "width": width, "step": rows.shape[1], "is_bigendian": 0}
    return SimpleNamespace(**fields | changes, encoding=encoding, data=rows.tobytes())


@pytest.mark.parametrize(
    ("sent", "pixels"),
    [
        (message("mono8", [[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (message("rgb8", [[1, 2, 3, 4, 5, 6]]), [[[1, 2, 3], [4, 5, 6]]]),
        (message("bgra8", [[1, 2, 3, 0, 4, 5, 6, 0]]), [[[3, 2, 1], [6, 5, 4]]]),
        (message("mono16", [[1, 2, 3, 4]] * 2), [[513, 1027]] * 2),
        (message("mono16", [[1, 2, 3, 4]], is_bigendian=1), [[258, 772]]),
        (message("yuv422_yuy2", [[81, 90, 81, 240]]), [[[254, 0, 0]] * 2]),
        (message("yuv422", [[128, 16, 128, 235]]), [[[0] * 3, [255] * 3]]),
    ],
)
def test_encodings(sent, pixels):
    assert image_of(sent).tolist() == pixels


@pytest.mark.parametrize(
    "sent",
    [message("32FC1", [[0] * 8]), message("rgb8", [[0, 0]]), message("mono8", [[0, 0]], height=2)],
)
def test_unreadable_images(sent):
    with pytest.raises(BadImage):
        image_of(sent)
