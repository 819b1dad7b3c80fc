"""A ROS 2 node from camera images to velocity commands: python -m foveal_client.robots.ros2"""

import json
import signal
import time
from dataclasses import asdict
from typing import Any

from foveal_client.client import Client
from foveal_client.errors import BadImage
from foveal_client.robots.messages import TWIST, image_of
from foveal_client.robots.pilot import FROZEN, Decision, Pilot

PARAMETERS = {
    "endpoint": "",
    "collection": "default",
    "key": "",
    "route": "",
    "by_samples": False,
    "box": "",
    "speed": 0.0,
    "gain": 1.5,
    "deadline": 0.1,
    "silence": 0.3,
    "frozen": FROZEN,
    "compressed": False,
    "stamped": False,
}
WATCH_SECONDS = 0.05


class PilotNode:
    """Makes an `rclpy` node subscribe to `image`, and publish `cmd_vel` and `~/fix`."""

    def __init__(self, node: Any) -> None:
        from geometry_msgs.msg import Twist, TwistStamped
        from rcl_interfaces.msg import ParameterDescriptor
        from rclpy.clock import Clock, ClockType
        from rclpy.qos import QoSProfile, ReliabilityPolicy
        from sensor_msgs.msg import CompressedImage, Image
        from std_msgs.msg import String

        # Dynamic typing lets `speed:=1` stand for 1.0.
        descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
        given = {
            name: node.declare_parameter(name, default, descriptor).value
            for name, default in PARAMETERS.items()
        }
        self._speed, self._gain = float(given["speed"]), float(given["gain"])
        self._silence = float(given["silence"])
        self._pilot = Pilot(
            Client(given["endpoint"] or None, str(given["collection"]), key=given["key"] or None),
            ["angular_z"] if self._speed else ["angular_z", "linear_x"],
            route=str(given["route"]),
            by_samples=given["by_samples"],
            box=given["box"] or None,
            deadline=float(given["deadline"]),
            frozen=float(given["frozen"]),
            moves=lambda values: bool(self._speed) or any(values.get(name) for name in TWIST),
        )
        self._node = node
        self._stop: str | None = None
        self._last_frame = time.monotonic()
        self._commands = node.create_publisher(
            TwistStamped if given["stamped"] else Twist, "cmd_vel", 1
        )
        self._fixes = node.create_publisher(String, "~/fix", 1)
        # A queue of one drops every frame but the newest. Best effort suits any publisher.
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        kind = CompressedImage if given["compressed"] else Image
        node.create_subscription(kind, "image", self._on_image, newest)
        # The node's own clock may be a simulation's, and stand still.
        node.create_timer(WATCH_SECONDS, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def halt(self) -> None:
        self._publish(Decision("the node has stopped"))

    def _on_image(self, message: Any) -> None:
        self._last_frame = time.monotonic()
        try:
            decision = self._pilot.decide(image_of(message))
        except BadImage as error:
            decision = self._pilot.stop(str(error))
        self._publish(decision)

    def _watch(self) -> None:
        if time.monotonic() - self._last_frame > self._silence:
            self._publish(self._pilot.stop("the camera is silent"))

    def _publish(self, decision: Decision) -> None:
        command = twist = self._commands.msg_type()
        if hasattr(command, "header"):
            command.header.stamp, twist = self._node.get_clock().now().to_msg(), command.twist
        for name, value in self._velocities(decision).items():
            part, axis = TWIST[name]
            setattr(getattr(twist, part), axis, float(value))
        self._commands.publish(command)

        report = {"stop": decision.stop, **(asdict(decision.fix) if decision.fix else {})}
        self._fixes.publish(self._fixes.msg_type(data=json.dumps(report)))
        if decision.stop != self._stop:
            self._stop = decision.stop
            self._node.get_logger().info(f"stopping: {self._stop}" if self._stop else "driving")

    def _velocities(self, decision: Decision) -> dict[str, float]:
        velocities = {name: value for name, value in decision.values.items() if name in TWIST}
        if velocities and self._speed:
            velocities["linear_x"] = self._speed
        if any(velocities.values()):
            velocities["angular_z"] -= self._gain * decision.offset  # positive turns left
        return velocities


def main() -> None:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    # rclpy's own handlers would shut it down before the last command, which is to stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    endings: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: endings.append(number))
    node = rclpy.create_node("foveal")
    pilot = PilotNode(node)
    try:
        while not endings:
            rclpy.spin_once(node, timeout_sec=WATCH_SECONDS)
    finally:
        pilot.halt()
        time.sleep(0.2)  # for the command to leave
        node.destroy_node()
        rclpy.shutdown()


if __name__ == "__main__":
    main()
