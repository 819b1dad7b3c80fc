"""A camera that repeats its picture, on a clock that the tests move."""

from types import SimpleNamespace

import pytest

import foveal
from foveal_client import BadRequest
from foveal_client.robots import pilot as pilots
from foveal_client.robots.donkeycar import FovealPilot, FovealTeacher
from support.scenes import encoded, view

TICK = 1 / 16
ALLOWED = 9
"""Ticks of driving on one picture: its own, and half a second more."""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with foveal.open(tmp_path_factory.mktemp("state"), timeout=120) as client:
        values = [{"steering": 0.1, "throttle": 0.4}] * 10
        client.teach("lap").add_many(map(view, range(10)), values)
        client.learn_many(map(view, range(10)), values=values)
        client.sync()
        yield client


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pilots, "time", clock)
    return clock


@pytest.fixture
def car(client, clock):
    def car(route="lap"):
        pilot = FovealPilot(client, route=route, deadline=120)

        def moves(frames):
            throttles = []
            for frame in frames:
                clock.now += TICK
                throttles.append(pilot.run(frame)[1] != 0)
            return throttles

        return moves

    return car


@pytest.mark.parametrize("route", ["lap", None])
@pytest.mark.parametrize("form", [lambda frame: frame.copy(), encoded])
def test_it_stays_stopped_until_there_is_a_new_picture(car, route, form):
    moves = car(route)
    assert moves(form(view(3)) for _ in range(100)) == [True] * ALLOWED + [False] * (100 - ALLOWED)
    assert moves([None, form(view(3)), form(view(4))]) == [False, False, True]


def test_a_ring_of_stale_buffers_is_frozen_too(car):
    ring = [view(3, number) for number in range(4)]
    assert car()(ring * 10) == [True] * (3 + ALLOWED) + [False] * (37 - ALLOWED)


def test_dropouts_do_not_renew_the_allowance(car):
    assert sum(car()([view(3), None] * 50)) == ALLOWED


def test_the_loop_may_outrun_a_camera_that_reuses_its_array(car):
    moves, buffer = car(), view(0)
    for place in range(10):
        buffer[:] = view(place)
        assert all(moves([buffer] * 5))


def test_a_car_that_waited_for_its_route_still_starts(car, client):
    moves = car("later")
    assert not any(moves([view(3)] * 50))
    client.teach("later").add(view(3), {"steering": 0.1, "throttle": 0})
    assert not any(moves([view(3)] * 50))
    client.teach("later", replace=True).add(view(3), {"steering": 0.1, "throttle": 0.4})
    assert all(moves([view(3)] * ALLOWED))


def test_a_stop_of_the_callers_own_is_time_at_rest(client, clock):
    pilot = pilots.Pilot(client, ["throttle"], route="lap", deadline=120)
    assert not pilot.decide(view(3)).stop
    assert pilot.stop("paused").stop == "paused"
    clock.now += 60
    assert not pilot.decide(view(3)).stop
    clock.now += 60
    assert pilot.decide(view(3)).stop == "the camera repeats its picture"


def test_a_frozen_picture_is_not_taught(tmp_path):
    with foveal.open(tmp_path, timeout=120) as client:
        teacher = FovealTeacher(client)
        for place, steering in (1, 0.5), (1, -0.5), (1, 1.0), (2, 0.0):
            teacher.run(view(place), steering, 0.4)
            teacher._lesson.result()
        teacher.shutdown()
        assert teacher.learned == 2


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_the_allowance_is_positive(client, seconds):
    with pytest.raises(BadRequest, match="frozen"):
        FovealPilot(client, frozen=seconds)
