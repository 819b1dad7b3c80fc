"""The filter on a simulated street."""

from functools import cache

import numpy as np
import pytest

import foveal
from benchmarks.street import Street
from foveal.navigation import Belief, Route, View, locate, look_at
from foveal_client.robots.pilot import Pilot
from support import scenes

SIZE = (128, 96)
SPACING, PLACES = 1.5, 80


@cache
def street(seed=20, night=False):
    return Street(seed, length=130, night=night)


@cache
def walk(seed=20, x=0.0, night=False, sway=0, places=PLACES):
    frames = street(seed, night).walk(SPACING * np.arange(places), x, 0.5, sway, size=SIZE)
    return [View(look_at(frame), None) for frame in frames]


def seen(*pose):
    return View(look_at(street().view(*pose, size=SIZE)), None)


def route_of(views):
    return Route(np.array([view.look for view in views]), None)


def follow(route, views):
    """Arrays of the frames, `lost` and confidences. The belief travels as it does on the wire."""
    wire, fixes = None, []
    for view in views:
        fix, belief = locate(route, Belief.from_bytes(wire, 1), view)
        wire = belief.to_bytes(1)
        assert Belief.from_bytes(wire, 1) == belief and 0 <= fix.confidence <= 1
        fixes.append(fix)
    return map(np.array, list(zip(*fixes, strict=True))[:3])


ITINERARIES = {
    "from the middle": range(40, PLACES),
    "with stops": np.repeat(range(30), [1, 1, 25] * 10),
    "fast": range(0, PLACES, 4),
    "backing up": [*range(30), *range(30, 20, -1), *range(20, 40)],
    "round a loop": [*range(60, PLACES), *range(20)],
}


@pytest.mark.parametrize("name", ITINERARIES)
def test_it_keeps_up(name):
    places, again = np.array(ITINERARIES[name]), walk(x=0.5, sway=1)
    frames, lost, _ = follow(route_of(walk()), [again[place] for place in places])
    assert np.mean(abs(frames - places) <= 2) >= 0.9
    assert lost.mean() <= 0.1


def test_a_route_taught_by_day_is_followed_at_night():
    frames, lost, _ = follow(route_of(walk()), walk(x=0.5, night=True, sway=1))
    near = abs(frames - np.arange(PLACES)) <= 2
    assert near.mean() >= 0.9 and near[~lost].mean() >= 0.95 and lost.mean() <= 0.1


def test_an_encoder_tells_apart_places_that_look_the_same():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(40, 64)).astype("f4")
    looks = np.array([view.look for view in walk()[:20] * 2])
    noisy = vectors + random.normal(0, 0.5, vectors.shape).astype("f4")
    frames, lost, _ = follow(Route(looks, vectors), map(View, looks[25:], noisy[25:]))
    assert frames.tolist() == list(range(25, 40)) and not lost.any()


def test_it_is_lost_elsewhere_and_found_wherever_it_is_put_down():
    again = walk(x=0.5, sway=1)
    frames, lost, confidence = follow(route_of(walk()), again[:20] + walk(21)[:40] + again[60:])
    assert lost[20:60].mean() >= 0.95 and confidence[lost].max() < 0.5
    assert not lost[62:].any() and abs(frames[62:] - np.arange(62, 80)).max() <= 2


def test_in_poor_light_it_mostly_stops_as_soon_as_it_is_carried_off():
    route, night = route_of(walk()), walk(x=0.5, night=True, sway=1)
    at_once = []
    for place in range(10, PLACES, 5):
        indoors = View(look_at(scenes.view(place)), None)
        _, lost, _ = follow(route, [*night[place - 8 : place], indoors])
        at_once.append(lost[-1])
    assert np.mean(at_once) >= 0.7


def test_a_camera_with_another_lens_follows_the_route():
    frames = street().walk(SPACING * np.arange(40), 0.5, 0.5, 1, size=SIZE, zoom=1.15)
    frames, lost, _ = follow(route_of(walk()), [View(look_at(frame), None) for frame in frames])
    assert abs(frames - np.arange(40)).max() <= 2 and not lost.any()


def test_it_notices_being_carried_along_the_route():
    again = walk(x=0.5, sway=1)
    frames, lost, _ = follow(route_of(walk()), again[50:70] + again[10:20])
    assert (lost[20:] | (abs(frames[20:] - np.arange(10, 20)) <= 2)).all()
    assert not lost[22:].any()


def test_other_laps_of_the_same_loop_are_no_rivals():
    laps = [view for sway in range(2, 8) for view in walk(sway=sway, places=20)]
    frames, lost, _ = follow(route_of(laps), walk(x=0.5, sway=1)[:20] * 2)
    assert not lost.any() and abs((frames - np.arange(40) + 10) % 20 - 10).max() <= 2


def test_staring_at_a_strange_view_is_no_evidence():
    for view in walk(21)[::8]:
        _, lost, _ = follow(route_of(walk()), [view] * 30)
        assert lost.all() or not lost[0]


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_covered_lens_is_lost_even_if_it_was_taught(grey):
    blank = View(look_at(np.full((48, 64), grey, np.uint8)), None)
    views = [*walk()[:10], blank, *walk()[10:20]]
    _, lost, _ = follow(route_of(views), views)
    assert np.flatnonzero(lost).tolist() == [10]


@pytest.mark.parametrize("length", [1, 2, 5])
def test_the_shortest_routes(length):
    route = route_of(walk()[:length])
    frames, lost, _ = follow(route, walk()[:length])
    assert frames.tolist() == list(range(length)) and not lost.any()
    assert list(follow(route, walk(21)[::4]))[1].mean() >= 0.9


def test_a_pause_in_the_teaching_is_not_waited_out():
    metres = [*range(10), *[10] * 30, *range(11, 20)]
    route = route_of([seen(SPACING * z + n / 1e6) for n, z in enumerate(metres)])
    frames, _, _ = follow(route, [seen(SPACING * z) for z in (8, 9, 10, 10, 10, 11)])
    assert frames.tolist() == [8, 9, 39, 39, 39, 40]


def test_the_robots_own_nose_is_no_landmark():
    nose = np.random.default_rng(0).integers(0, 256, (5, 16)).repeat(8, 0).repeat(8, 1)

    def views(seed):
        frames = street(seed).walk(SPACING * np.arange(40), size=SIZE)
        return [View(look_at(np.vstack([f[:70], nose]).astype("u1")), None) for f in frames]

    route = route_of(views(20))
    matches = [match for view in views(21) for match in route.compare(route.see(view), range(40))]
    assert abs(np.median([match.whether for match in matches])) < 1
    assert list(follow(route, views(21)))[1].mean() >= 0.9


@pytest.mark.parametrize("yaw", [-0.2, -0.05, 0, 0.1])
def test_the_offset_is_the_shift_of_the_scene(yaw):
    fix, _ = locate(route_of([seen(z) for z in range(40)]), Belief(), seen(20, 0, yaw))
    assert fix.offset == pytest.approx(-0.85 * yaw, abs=0.025)


def test_the_offset_brings_a_drifting_robot_home(tmp_path):
    """Its wheels pull to the right: blindly, it would end over 20 metres off."""
    with foveal.open(tmp_path, timeout=120) as client:
        frames = [street().view(z, size=SIZE) for z in range(75)]
        client.teach("street").add_many(frames, [{"speed": 0.5}] * len(frames))
        pilot = Pilot(client, ["speed"], route="street", deadline=120)
        z, x, yaw = 0.0, 0.8, 0.1
        for _ in range(120):
            decision = pilot.decide(street().view(z, x, yaw, size=SIZE))
            assert not decision.stop
            yaw += 0.007 + 0.5 * decision.offset
            z, x = z + 0.5 * np.cos(yaw), x + 0.5 * np.sin(yaw)
        assert abs(x) < 0.8 and abs(decision.fix.index - z) <= 2


@pytest.mark.parametrize(
    "wire", [b"", b"\xc1", b"\x92\x01\x91\x91\x92\x00\x02", Belief(found=1).to_bytes(2)]
)
def test_an_unusable_belief_is_a_fresh_start(wire):
    assert Belief.from_bytes(wire, 1) == Belief()


def test_a_belief_beyond_the_routes_end_is_harmless():
    fix, _ = locate(route_of(walk()), Belief([(10**6, 1.0)], found=1.0, landmark=b"x"), walk()[7])
    assert (fix.frame, fix.lost) == (7, False)
