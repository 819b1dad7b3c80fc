"""Routes as users meet them: stored, listed, followed and removed, through each client."""

import asyncio
import io
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import foveal
from foveal_client import AlreadyExists, AsyncClient, BadImage, BadRequest, NotFound
from support.scenes import view


def walk(seed, length=40, number=0):
    return [view(1000 * seed + place, number) for place in range(length)]


def teach(client, name="hall", seed=1, length=40, **options):
    route = client.teach(name, **options)
    route.add_many(walk(seed, length), [{"metres": place / 2} for place in range(length)])
    return route


def indexes(follower, frames):
    return [None if fix.lost else fix.index for fix in map(follower.step, frames)]


@pytest.fixture
def local(tmp_path):
    with foveal.open(tmp_path, timeout=120) as local:
        yield local


def test_a_route_is_stored_apart_from_the_samples(local):
    route = local.teach("hall")
    assert [route.add(view(n), {"steering": n / 10}) for n in range(3)] == [0, 1, 2]
    assert route.add(view(3), box=(0, 0, 20, 10)) == 3
    assert [(r.name, r.frames) for r in local.routes()] == [("hall", 4)]
    third, fourth = local.route_frames("hall", start=2)
    assert (third.index, third.values) == (2, {"steering": 0.2})
    assert (fourth.width, fourth.height, fourth.values) == (20, 10, {})
    assert np.array_equal(Image.open(io.BytesIO(local.route_image("hall", 1))), view(1))
    assert Image.open(io.BytesIO(local.route_image("hall", 1, longest=32))).size == (32, 24)
    assert local.status().samples == 0


def test_a_fix_names_the_frame_and_its_values(local):
    teach(local)
    follower = local.follow("hall")
    fixes = [follower.step(frame) for frame in walk(1, number=1)[10:]]
    assert [fix.index for fix in fixes] == list(range(10, 40))
    assert not any(fix.lost for fix in fixes)
    assert fixes[-1].values == {"metres": 19.5} and fixes[-1].confidence > 0.9


def test_a_name_is_taken_until_replaced_or_forgotten(local):
    first = teach(local)
    follower = local.follow("hall")
    assert indexes(follower, walk(1)[:3]) == [0, 1, 2]
    with pytest.raises(AlreadyExists):
        local.teach(" hall ")
    teach(local, seed=2, length=20, replace=True)
    with pytest.raises(NotFound, match="replaced"):
        first.add(view(0))
    assert indexes(follower, walk(1)[3:6] + walk(2)[5:8]) == [None, None, None, 5, 6, 7]
    local.forget_route("hall")
    assert local.routes() == []
    for call in (local.follow, local.route, local.forget_route, local.route_frames):
        with pytest.raises(NotFound, match="no route"):
            call("hall")
    with pytest.raises(NotFound):
        follower.step(view(0))


def test_a_follower_sees_frames_that_are_added_later(local):
    teach(local, length=20)
    follower = local.follow("hall")
    local.route("hall").add_many(walk(1)[20:])
    assert indexes(follower, walk(1, number=1)[15:]) == list(range(15, 40))


def test_keys_make_adding_safe_to_repeat(local):
    route = local.teach("hall")
    assert route.add_many(walk(1, 3), keys=["a", "b", "c"]) == [0, 1, 2]
    assert route.add_many(walk(1, 3), keys=["c", "d", "d"]) == [2, 3, 3]
    assert [frame.key for frame in local.route_frames("hall")] == list("abcd")


def test_bad_input_is_named_and_adds_nothing(local):
    route = local.teach("hall")
    with pytest.raises(BadRequest, match="no frames"):
        local.follow("hall")
    with pytest.raises(BadRequest, match="blank"):
        local.teach("  ")
    with pytest.raises(BadImage, match="image 1 of"):
        route.add_many([view(0), b"not a picture"])
    with pytest.raises(BadImage, match="takes images"):
        route.add([1.0, 2.0])
    with pytest.raises(BadRequest, match="steering"):
        route.add(view(0), {"steering": float("nan")})
    with pytest.raises(NotFound, match="no frame 0"):
        local.route_image("hall", 0)
    assert local.routes()[0].frames == 0
    route.add(view(0))
    with pytest.raises(BadImage, match="another kind"):
        local.follow("hall").step([1.0, 2.0])


def test_a_route_of_vectors(tmp_path):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(60, 64))
    with foveal.open(tmp_path, features="vectors", timeout=120) as local:
        route = local.teach("hall")
        route.add_many(vectors)
        with pytest.raises(BadImage, match="63 numbers"):
            route.add(vectors[0, 1:])
        follower = local.follow("hall")
        for call in (route.add, follower.step):
            with pytest.raises(BadImage, match="finite"):
                call(np.full(64, np.nan))
        seen = vectors + random.normal(0, 0.3, vectors.shape)
        assert indexes(follower, seen[20:]) == list(range(20, 60))
        assert set(indexes(follower, random.normal(size=(20, 64)))[1:]) == {None}


def test_derived_data_can_go_and_features_can_change(tmp_path):
    with foveal.open(tmp_path, timeout=120) as local:
        teach(local)
        local.follow("hall")
    [views] = tmp_path.rglob("routes/*.npz")
    views.write_bytes(views.read_bytes()[:100])
    for features in ("auto", "auto", "pixels"):
        with foveal.open(tmp_path, features=features, timeout=120) as local:
            assert indexes(local.follow("hall"), walk(1, number=1)) == list(range(40))


def test_a_damaged_frame_is_a_gap(tmp_path):
    with foveal.open(tmp_path, timeout=120) as local:
        teach(local)
    for views in tmp_path.rglob("routes/*.npz"):
        views.unlink()
    with closing(sqlite3.connect(next(tmp_path.rglob("catalogue.sqlite")))) as catalogue, catalogue:
        catalogue.execute("UPDATE route_originals SET data = x'00' WHERE frame = 8")
    with foveal.open(tmp_path, timeout=120) as local:
        assert indexes(local.follow("hall"), walk(1))[8:] == list(range(8, 40))


def test_a_forgotten_route_leaves_no_trace(local, tmp_path):
    teach(local, name="secret passage")
    local.follow("secret passage")
    assert list(tmp_path.rglob("routes/*"))
    local.forget_route("secret passage")
    assert not list(tmp_path.rglob("routes/*"))
    for file in tmp_path.rglob("catalogue.sqlite*"):
        assert b"secret" not in file.read_bytes() and b"metres" not in file.read_bytes()


def test_robots_follow_at_once_and_outlive_the_daemon(serve):
    daemon = serve()
    with daemon.client() as client:
        teach(client)
        followers = {start: client.follow("hall") for start in (0, 10, 20)}
        seen = {start: [] for start in followers}

        def drive(start, first):
            seen[start] += indexes(followers[start], walk(1, number=1)[start + first :][:10])

        for first in (0, 10):
            robots = [threading.Thread(target=drive, args=(start, first)) for start in followers]
            for robot in robots:
                robot.start()
            for robot in robots:
                robot.join()
            if not first:
                daemon.kill()
                daemon.start()
        assert seen == {start: list(range(start, start + 20)) for start in followers}

    async def awaiting():
        async with AsyncClient(daemon.endpoint, timeout=60) as client:
            assert await (await client.route("hall")).add(view(7)) == 40
            await (await client.teach("yard")).add_many(walk(2))
            return await (await client.follow("yard")).step(walk(2)[4])

    assert asyncio.run(awaiting()).index == 4
