"""The node as a process of its own, among real rclpy peers. Run them with `make test-robots`."""

import itertools
import json
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import PIL.Image
import pytest
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from support.scenes import encoded, view

PATIENCE = 120


@pytest.fixture(scope="module")
def ros():
    # These tests publish velocity commands, which no real robot must hear.
    interfaces = {name for _, name in socket.if_nameindex()}
    assert interfaces == {"lo"}, "run these tests in a network namespace with only loopback"
    rclpy.init()
    yield
    rclpy.shutdown()


def message(pixels, encoding="rgb8", padding=0):
    if encoding == "mono8":
        pixels = np.asarray(PIL.Image.fromarray(pixels).convert("L"))
    rows = (pixels[..., ::-1] if encoding == "bgr8" else pixels).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    height, width = pixels.shape[:2]
    return Image(
        height=height, width=width, encoding=encoding, step=rows.shape[1], data=rows.tobytes()
    )


class Robot:
    """A camera and a base, with the node running between them."""

    def __init__(self, daemon, **parameters):
        parameters = {"deadline": 30, "silence": 1000, "frozen": 1000, **parameters}
        words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        command = [sys.executable, "-m", "foveal_client.robots.ros2", "--ros-args", *words]
        self.process = subprocess.Popen([*command, "-r", "image:=/camera"], env=daemon.env)
        self.node = rclpy.create_node("robot")
        self.commands, self.fixes = [], []
        kind = CompressedImage if parameters.get("compressed") else Image
        self.camera = self.node.create_publisher(kind, "/camera", 100)
        kind = TwistStamped if parameters.get("stamped") else Twist
        self.node.create_subscription(kind, "/cmd_vel", self.commands.append, 100)
        self.node.create_subscription(
            String, "/foveal/fix", lambda fix: self.fixes.append(json.loads(fix.data)), 100
        )

    def wait(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.fixes[-3:]
            meanwhile()
            for _ in range(4):
                rclpy.spin_once(self.node, timeout_sec=0.03)

    def show(self, frame, linear, angular=0.0, **fix):
        """Publish a frame until it is answered with this command, and with these in the fix."""

        def answered():
            if not (self.commands and self.fixes):
                return False
            twist = getattr(self.commands[-1], "twist", self.commands[-1])
            moves = (twist.linear.x, twist.angular.z) == pytest.approx((linear, angular), abs=0.04)
            return moves and fix.items() <= self.fixes[-1].items()

        self.commands.clear()
        self.fixes.clear()
        self.wait(answered, lambda: frame and self.camera.publish(frame))


@pytest.fixture
def start(ros, daemon):
    robots = []

    def start(**parameters):
        robots.append(Robot(daemon, **parameters))
        return robots[-1]

    yield start
    for robot in robots:
        robot.process.kill()
        robot.process.wait()
        robot.node.destroy_node()


def test_it_follows_a_route_in_each_encoding(start):
    robot = start(route="lap")
    for place, encoding, padding in [(5, "rgb8", 0), (10, "bgr8", 7), (15, "mono8", 32)]:
        frame = message(view(place, 9), encoding, padding)
        robot.show(frame, 0.4, place / 50, index=place, lost=False, stop=None)
    robot.show(message(np.roll(view(20), 8, 1)), 0.4, 0.4 - 1.5 / 8, index=20)
    robot.show(message(view(500)), 0, lost=True, stop="lost")
    robot.show(message(view(21)), 0.4, 0.42)
    robot.show(Image(height=48, width=64, encoding="rgb8", step=192, data=b"cut"), 0)
    assert "3 bytes" in robot.fixes[-1]["stop"]


def test_it_drives_by_samples_and_stops_for_an_unknown_view(start):
    robot = start()
    robot.show(message(view(10), "bgr8", 4), 0.4, 0.2)
    robot.show(message(view(500)), 0, stop="the view is not known")


def test_other_messages_and_a_set_speed(start):
    robot = start(route="lap", compressed=True, stamped=True, speed=1, box="[0,0,64,48]")
    framed = np.pad(view(10), ((0, 30), (0, 30), (0, 0)))
    robot.show(CompressedImage(format="png", data=encoded(framed)), 1, 0.2)
    assert robot.commands[-1].header.stamp.sec


def test_it_stops_when_the_camera_falls_silent_and_when_it_ends(start):
    robot = start(route="lap", silence=1, use_sim_time=True)
    robot.show(message(view(10)), 0.4, 0.2)
    robot.show(None, 0, stop="the camera is silent")
    robot.show(message(view(11)), 0.4, 0.22)
    robot.process.terminate()
    robot.show(None, 0, stop="the node has stopped")
    assert robot.process.wait(PATIENCE) == 0


def test_it_stops_when_the_camera_repeats_its_picture_under_new_stamps(start):
    robot, frame = start(route="lap", frozen=0.5), message(view(10))

    def repeat():
        frame.header.stamp = robot.node.get_clock().now().to_msg()
        robot.camera.publish(frame)

    robot.wait(lambda: robot.fixes and robot.fixes[-1]["stop"], repeat)
    robot.show(frame, 0, stop="the camera repeats its picture")
    live = (message(view(11, number)) for number in itertools.count())
    robot.wait(lambda: robot.commands[-1].linear.x, lambda: robot.camera.publish(next(live)))


def test_it_stops_while_the_daemon_is_late_or_gone(start, daemon):
    robot = start(route="lap", deadline=0.5)
    robot.show(message(view(10)), 0.4, 0.2)
    daemon.process.send_signal(signal.SIGSTOP)
    robot.show(message(view(11)), 0, stop="no answer came within 0.5 s")
    daemon.kill()
    robot.show(message(view(11)), 0)
    daemon.start()
    robot.show(message(view(12)), 0.4, 0.24, index=12)


def test_frames_that_queue_up_are_dropped(start, daemon):
    robot = start(route="lap")
    robot.show(message(view(0)), 0.4, index=0)
    daemon.process.send_signal(signal.SIGSTOP)
    for place in range(1, 26):
        robot.camera.publish(message(view(place)))
        time.sleep(0.02)
    robot.fixes.clear()
    daemon.process.send_signal(signal.SIGCONT)
    robot.wait(lambda: robot.fixes and robot.fixes[-1]["index"] == 25)
    assert len(robot.fixes) < 10
