"""The parts inside Donkeycar's own vehicle loop."""

import signal

import numpy as np
import pytest
from donkeycar.parts.tub_v2 import Tub
from donkeycar.vehicle import Vehicle

from foveal_client.robots.donkeycar import FovealPilot, FovealTeacher
from support.scenes import view

PATIENT = 30


class Part:
    def __init__(self, run):
        self.run = run


def drive(pilot, frames):
    """The (angle, throttle) that the car gets for each frame. A function among them is called."""
    car, controls, frames = Vehicle(), [], list(frames)
    camera = (frame() if callable(frame) else frame for frame in frames)
    car.add(Part(lambda: next(camera)), outputs=["cam/image_array"])
    car.add(pilot, inputs=["cam/image_array"], outputs=["pilot/angle", "pilot/throttle"])
    car.add(Part(lambda *both: controls.append(both)), inputs=["pilot/angle", "pilot/throttle"])
    car.start(rate_hz=200, max_loop_count=len(frames))
    assert len(controls) == len(frames), "the vehicle loop ended in an exception"
    return np.array(controls)


@pytest.mark.parametrize("how", [{}, {"route": "lap"}, {"route": "lap", "by_samples": True}])
def test_it_drives_as_taught_and_stops_in_a_strange_place(daemon, how):
    pilot = FovealPilot(daemon.client(), deadline=PATIENT, **how)
    familiar = [view(place) for place in range(5, 15)]
    controls = drive(pilot, [None, *familiar, *map(view, range(500, 505)), *familiar])
    taught = np.column_stack([np.arange(5, 15) / 50, np.full(10, 0.4)])
    assert controls[1:11] == pytest.approx(taught, abs=0.02)
    assert controls[16:] == pytest.approx(taught, abs=0.02)
    assert not controls[[0, *range(11, 16)], 1].any()


def test_it_steers_towards_a_scene_that_has_moved(daemon):
    pilot = FovealPilot(daemon.client(), route="lap", throttle=0.25, deadline=PATIENT)
    [(right, throttle), (left, _)] = drive(pilot, [np.roll(view(10), n, 1) for n in (8, -8)])
    assert right == pytest.approx(0.2 + 2 / 8, abs=0.05) and throttle == 0.25
    assert left == pytest.approx(0.2 - 2 / 8, abs=0.05)


@pytest.mark.parametrize("route", [None, "lap"])
@pytest.mark.parametrize("mishap", [signal.SIGSTOP, signal.SIGKILL])
def test_it_stops_while_the_daemon_is_late_or_gone(daemon, route, mishap):
    def strike():
        daemon.process.send_signal(mishap)
        return view(6)

    def recover():
        if mishap == signal.SIGKILL:
            daemon.process.wait()
            daemon.start()
        daemon.process.send_signal(signal.SIGCONT)
        daemon.client().follow("lap")
        daemon.client().sync()
        return view(20)

    pilot = FovealPilot(daemon.client(), route=route, deadline=1.5)
    controls = drive(pilot, [view(5), strike, view(7), recover])
    assert controls[:, 1] == pytest.approx([0.4, 0.4 * bool(controls[1, 1]), 0, 0.4])
    assert controls[3, 0] == pytest.approx(0.4, abs=0.02)  # no answer to an older frame


def test_it_stops_when_the_camera_repeats_its_picture(daemon):
    pilot = FovealPilot(daemon.client(), route="lap", deadline=PATIENT)
    throttles = drive(pilot, [view(5), *[view(6)] * 300, view(7)])[:, 1]  # at least 1.5 s
    assert throttles[[0, 1, -1]] == pytest.approx(0.4) and not throttles[200:-1].any()


def test_it_stops_for_a_bad_frame_or_route(daemon):
    for route, frame, reason in [
        ("lap", np.zeros((4, 4, 5), "u1"), "shape"),
        ("x", view(1), "route"),
    ]:
        pilot = FovealPilot(daemon.client(), route=route, deadline=PATIENT)
        assert drive(pilot, [frame]).tolist() == [[0, 0]]
        assert reason in pilot.decision.stop


def test_corrections_are_learned_and_the_rest_is_not(daemon):
    client = daemon.client("corrections")
    client.create_collection("corrections")
    for throttle, steering, learned in [
        (0.3, 0.5, 1),
        (0.3, 0.5, 0),
        (0.0, 1.0, 0),
        (0.3, -0.5, 1),
    ]:
        teacher, car = FovealTeacher(client), Vehicle()
        channels = ["cam/image_array", "user/angle", "user/throttle"]
        car.mem.put(channels, [view(1), steering, throttle])
        car.add(teacher, inputs=channels)
        car.start(max_loop_count=1)
        assert teacher.learned == learned


def test_a_tub_that_donkeycar_wrote_is_imported(daemon, tmp_path):
    fields = {"cam/image_array": "image_array", "user/angle": "float", "user/throttle": "float"}
    tub = Tub(str(tmp_path), list(fields), list(fields.values()), max_catalog_len=4)
    for n in range(10):
        tub.write_record(dict(zip(fields, (view(n), n / 10, 0.5), strict=True)))
    tub.delete_records([2, 3])
    tub.close()
    assert daemon.run("import", tmp_path, "--route", "recorded").returncode == 0
    frames = daemon.client().route_frames("recorded")
    assert [round(10 * frame.values["steering"]) for frame in frames] == [0, 1, 4, 5, 6, 7, 8, 9]
