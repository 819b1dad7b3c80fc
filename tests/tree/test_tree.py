"""The tree against naive oracles."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from foveal.tree import Tree, TreeSettings
from foveal_client.errors import BadRequest, NotFound
from support.trees import blobs, grown, recall, settle

ROUTED = TreeSettings(budget=400)


def assert_sound(tree, keys):
    nodes = tree.nodes()
    by_id = {node.id: node for node in nodes}
    assert len(by_id) == len(nodes)
    assert sorted(tree.keys()) == sorted(keys) == sorted(tree.view(nodes[0].id, 10**9).keys)
    assert (nodes[0].parent, nodes[0].level, nodes[0].size) == (None, 0, len(keys))
    beneath = {}
    for node in nodes[1:]:
        assert node.level > by_id[node.parent].level
        assert node.radius == pytest.approx(tree.scale * tree.settings.ratio**-node.level)
        beneath[node.parent] = beneath.get(node.parent, 0) + node.size
    assert all(by_id[parent].size == size for parent, size in beneath.items())


class Oracle:
    """Reads a saved tree, and applies the radius rule in plain numpy."""

    def __init__(self, tree):
        self.arrays = tree.to_arrays()
        self.ids, self.parents, self.forks, self.levels = self.arrays["nodes"].T[:4]
        self.radii = tree.scale * tree.settings.ratio ** -self.levels.astype(float)

    def distances(self, node, vector):
        """The children of a fork, and their centres' distances in its own projection."""
        children = np.flatnonzero(self.parents[1:] == node) + 1
        directions = self.arrays["projections"][self.forks[node], :, : len(vector)]
        point = directions @ (vector - self.arrays["origins"][node, : len(vector)])
        return children, np.linalg.norm(self.arrays["centres"][children] - point, axis=1)

    def descend(self, vector):
        """The id of the node where a new sample stops, and whether it founds a child there."""
        node = 0
        while self.forks[node] >= 0:
            children, distances = self.distances(node, vector)
            if distances.min() > self.radii[children[0]]:
                return self.ids[node], True
            node = children[distances.argmin()]
        return self.ids[node], False

    def published(self, vector, paths):
        """The keys in the leaves that the best paths reach, by distance from subspace."""
        beam = [(0.0, 0)]
        while any(self.forks[node] >= 0 for _, node in beam):
            following = [pair for pair in beam if self.forks[pair[1]] < 0]
            for node in (node for _, node in beam if self.forks[node] >= 0):
                axes = self.arrays["projections"][self.forks[node]]
                centred = vector - self.arrays["origins"][node]
                outside = np.square(centred - axes.T @ axes @ centred).sum()
                mdf = self.arrays["nodes"][node, 5] or len(axes)
                for child in self.distances(node, vector)[0]:
                    gaps = (axes @ centred - self.arrays["centres"][child])[:mdf]
                    following.append((outside + np.square(gaps).sum(), child))
            beam = sorted(following)[:paths]
        return self.arrays["keys"][np.isin(self.arrays["leaves"], [node for _, node in beam])]


@pytest.mark.parametrize("settings", [TreeSettings(), TreeSettings(ratio=2.0, scale=30.0)])
def test_a_sample_founds_a_child_exactly_when_beyond_every_centre(settings):
    vectors, classes = blobs(900, 20)
    tree = grown(vectors[:700], classes[:700], settings)
    vectors[700::2] *= np.linspace(1, 3, 100)[:, None]
    outcomes = set()
    for key in range(700, 900):
        before = Oracle(tree)
        stop, founds = before.descend(vectors[key])
        tree.insert([key], vectors[[key]], classes[[key]])
        after = Oracle(tree)
        leaf = after.arrays["leaves"][-1]
        assert len(after.ids) - len(before.ids) == founds
        assert after.ids[after.parents[leaf] if founds else leaf] == stop
        outcomes.add(founds)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_every_sample_lies_within_the_radius_of_each_node_above_it(seed):
    vectors, classes = blobs(1500, 24, seed)
    oracle = Oracle(grown(vectors, classes))
    for vector, node in zip(oracle.arrays["vectors"], oracle.arrays["leaves"], strict=True):
        assert node
        while node:
            children, distances = oracle.distances(oracle.parents[node], vector)
            assert distances[children == node] <= oracle.radii[node] * 1.0001
            node = oracle.parents[node]


def test_a_deep_tree_in_many_dimensions_has_few_tiny_leaves():
    """A node's samples spread as widely in its own projection as its parent's did."""
    vectors = np.random.default_rng(0).normal(size=(20_000, 64))
    tree = grown(vectors, np.full(20_000, -1), TreeSettings(leaf_size=24), step=20_000)
    assert len(tree.nodes()) < 20_000 / 7


def test_insertion_only_marks_nodes_stale():
    vectors, classes = blobs(600, 8)
    tree = grown(vectors[:200], classes[:200])
    before = tree.to_arrays()["projections"]
    tree.insert(np.arange(200, 600), vectors[200:], classes[200:])
    assert np.array_equal(tree.to_arrays()["projections"], before)
    assert tree.stale == sum(node.stale for node in tree.nodes()) > 0
    assert list(tree.search(vectors, 1)[0][:, 0]) == list(range(600))
    settle(tree)
    assert tree.stale == 0
    assert not any(node.stale for node in tree.nodes())


@pytest.mark.parametrize("dimension", [1, 3, 16, 50])
def test_a_small_tree_is_exact(dimension):
    vectors, classes = blobs(600, dimension)
    tree = grown(vectors[:500], classes[:500])
    keys, distances, points = tree.neighbours(vectors[500:], 7)
    assert distances == pytest.approx(np.sort(cdist(vectors[500:], vectors[:500]))[:, :7], rel=1e-4)
    assert np.array_equal(points, vectors[keys])


@pytest.mark.parametrize("dimension", [2, 12, 128])
@pytest.mark.parametrize("by_class", [False, True])
def test_recall_floor_while_scanning_a_fraction(dimension, by_class):
    vectors, classes = blobs(20_200, dimension)
    queries = vectors[20_000:]
    order = classes[:20_000].argsort() if by_class else np.arange(20_000)
    tree = grown(vectors[order], classes[order], step=200)
    assert recall(tree, vectors[order], queries, 10) >= 0.98
    assert 0 < tree.scanned / tree.queries < 2700


@pytest.mark.parametrize("paths", [1, 4])
def test_the_published_search_follows_its_formula(paths):
    vectors, classes = blobs(1530, 32)
    settings = TreeSettings(search="published", paths=paths)
    tree = grown(vectors[:1500], classes[:1500], settings, step=100)
    oracle = Oracle(tree)
    for query, found in zip(vectors[1500:], tree.search(vectors[1500:], 1500)[0], strict=True):
        assert sorted(found[found >= 0]) == sorted(oracle.published(query, paths))


def test_more_published_paths_find_more_and_all_paths_find_everything():
    vectors, classes = blobs(3100, 32)
    arrays = grown(vectors[:3000], classes[:3000], step=100).to_arrays()
    one, ten, every = (
        recall(
            Tree.from_arrays(arrays, TreeSettings(search="published", paths=paths)),
            vectors[:3000],
            vectors[3000:],
            5,
        )
        for paths in (1, 10, 5000)
    )
    assert 0.1 < one < ten <= every == 1


@pytest.mark.parametrize("search", ["margin", "published"])
@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_changes_agrees_with_a_dictionary(search, seed):
    random = np.random.default_rng(seed)
    pool, _ = blobs(4000, 5, seed)
    tree, held = Tree(5, TreeSettings(search=search, budget=100, paths=10_000)), {}
    for _ in range(150):
        keys = random.integers(2000, size=random.integers(1, 200)) * 2**33
        action = random.integers(6)
        if action < 2:
            vectors = pool[random.integers(len(pool), size=len(keys))]
            tree.insert(keys, vectors, random.integers(-1, 4, len(keys)))
            held.update(zip(keys.tolist(), vectors, strict=True))
        elif action == 2:
            keys = list(held)[: random.integers(len(held) + 1)] if keys[0] % 3 == 0 else keys
            tree.remove(keys)
            held = {key: held[key] for key in held.keys() - set(keys)}
        elif action < 5:
            tree.rebuild()
        else:
            tree = Tree.from_arrays(tree.to_arrays(), tree.settings)
        assert_sound(tree, list(held))
        found, distances = (part[0] for part in tree.search(pool[:1], len(held) + 1))
        assert sorted(found[:-1]) == sorted(held)
        assert (found[-1], distances[-1]) == (-1, np.inf)
        assert np.array_equal(
            tree.get(found[:-1])[0].ravel(), np.ravel([held[k] for k in found[:-1]])
        )


@pytest.mark.parametrize(
    "classes", [np.zeros(2000), np.full(2000, -1), np.arange(2000), np.arange(2000) % 3 - 1]
)
def test_one_class_no_labels_or_a_class_each(classes):
    vectors, _ = blobs(2000, 40)
    tree = grown(vectors, classes, ROUTED, step=50)
    assert_sound(tree, range(2000))
    assert len(tree.nodes()) > 20
    assert recall(tree, vectors, vectors[:100], 1) == 1


def test_an_empty_tree_and_its_first_sample():
    tree = Tree(3)
    assert_sound(tree, [])
    assert not tree.rebuild()
    assert tree.search([[1, 2, 3]], 2)[0].tolist() == [[-1, -1]]
    tree.insert([7], [[1, 2, 3]], [-1])
    keys, distances = tree.search([[1, 2, 4]], 2)
    assert (keys.tolist(), distances.tolist()) == ([[7, -1]], [[1, np.inf]])
    assert tree.path([0, 0, 0]) == [tree.nodes()[0].id]


def test_thousands_of_identical_vectors_hide_nothing_and_settle():
    others, _ = blobs(500, 10)
    vectors = np.vstack([np.repeat(others[:1], 6000, axis=0), others[1:]])
    tree = grown(vectors, np.arange(len(vectors)) % 5, ROUTED, step=100)
    assert_sound(tree, range(len(vectors)))
    assert max(node.level for node in tree.nodes()) < 60
    assert tree.search(others[:1], 20)[1].max() == 0
    assert tree.search(others[1:], 1)[0][:, 0].tolist() == list(range(6000, len(vectors)))


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e4)])
def test_units_do_not_matter(factor, offset):
    vectors, classes = blobs(3000, 6)
    vectors = vectors * factor + offset
    tree = grown(vectors[:2900], classes[:2900], ROUTED, step=100)
    assert recall(tree, vectors[:2900], vectors[2900:], 5) > 0.97


def test_endless_turnover_reuses_space():
    vectors, classes = blobs(1000, 16)
    tree, sizes = Tree(16), []
    for turn in range(60):
        tree.insert(np.arange(1000) + 1000 * turn, vectors, classes)
        tree.remove(np.arange(1000) + 1000 * (turn - 1))
        settle(tree)
        layout, samples, _ = tree._storage.state
        sizes.append(sum(array.nbytes for array in (*layout, *samples)))
    assert max(sizes[30:]) < 1.5 * max(sizes[:3])


def test_a_full_refit_leaves_no_trace_of_a_removed_sample():
    vectors, classes = blobs(300, 16)
    tree = grown(vectors, classes)
    tree.insert([300], np.full((1, 16), 777), [0])
    tree.remove([300])
    tree.rebuild(everything=True)
    arrays = tree.to_arrays()
    assert all(np.abs(arrays[name]).max() < 100 for name in ("vectors", "origins", "centres"))


def test_discriminants_ignore_the_direction_that_varies_most_within_classes():
    random = np.random.default_rng(0)
    classes = np.arange(1000) % 2
    vectors = random.normal(size=(1000, 4)) * [3, 0.1, 0.5, 0.5] + np.outer(classes, [0, 2, 0, 0])
    tree = grown(vectors, classes, step=1000)
    view = tree.view(tree.nodes()[0].id)
    mdf = tree.to_arrays()["projections"][0, 0]
    assert np.abs(view.mef[0]).argmax() == 0
    assert np.abs(view.mdf[0]).argmax() == np.abs(mdf).argmax() == 1
    assert abs(np.corrcoef(view.points[:, 0], classes[view.keys])[0, 1]) > 0.95


def test_a_saved_tree_answers_alike_and_goes_on_growing():
    vectors, classes = blobs(3000, 20)
    tree = grown(vectors[:2000], classes[:2000], ROUTED, step=70)
    copy = Tree.from_arrays(tree.to_arrays(), ROUTED)
    assert copy.nodes() == tree.nodes()
    assert np.array_equal(copy.search(vectors, 3)[0], tree.search(vectors, 3)[0])
    copy.insert(np.arange(2000, 3000), vectors[2000:], classes[2000:])
    settle(copy)
    assert_sound(copy, range(3000))


def test_damaged_arrays_are_refused_or_harmless():
    vectors, classes = blobs(300, 4)
    arrays = grown(vectors, classes).to_arrays()
    with pytest.raises(ValueError, match="other settings"):
        Tree.from_arrays(arrays, TreeSettings(ratio=1.5))
    for name in arrays:
        with pytest.raises(ValueError, match="incomplete"):
            Tree.from_arrays({key: arrays[key] for key in arrays if key != name})
        with pytest.raises(ValueError):
            Tree.from_arrays(arrays | {name: arrays[name][:-1]})
    random, refused = np.random.default_rng(0), 0
    for name in ["nodes", "leaves", "keys"] * 50:
        broken = arrays[name].copy()
        broken.flat[random.integers(broken.size)] = random.choice([-5, -1, 0, 3, 10**6])
        try:
            tree = Tree.from_arrays(arrays | {name: broken}, TreeSettings(budget=1))
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(tree.search(vectors[:1], 300)[1]).all()
    assert refused > 50


@pytest.mark.parametrize("vector", [[1, np.nan], [np.inf, 0], [1e20, 0], [1, 2, 3]])
def test_bad_vectors_are_refused(vector):
    tree = Tree(2)
    with pytest.raises(BadRequest):
        tree.insert([0], [vector], [0])
    with pytest.raises(BadRequest):
        tree.search([vector], 1)
    assert len(tree) == 0


def test_other_mistakes_are_named():
    with pytest.raises(BadRequest, match="ratio"):
        TreeSettings(ratio=1)
    with pytest.raises(BadRequest, match="one key"):
        Tree(2).insert([0, 1], [[0, 0]], [0])
    with pytest.raises(NotFound):
        Tree(2).view(99)
