"""The recogniser as a collection sees it: samples come and go, and the root is rebuilt lazily."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foveal import tree
from foveal.algebra import as_rows
from foveal.images.features import Features, features_named
from foveal.recognition.answering import Verdict, answer, nothing_learned
from foveal.recognition.fitting import fit
from foveal.recognition.folds import balanced_rows
from foveal.recognition.kernels import ABSENT, NEIGHBOURS
from foveal.recognition.model import Model, prefixed, section
from foveal.recognition.pictures import node_pictures
from foveal.recognition.root import Root
from foveal.recognition.roster import UNKNOWN_LABEL, Roster, Values
from foveal.recognition.samples import Samples
from foveal.recognition.settings import RecognitionSettings
from foveal_client.errors import BadRequest, NotFound

FORMAT = 4
MOST_FITTED = 5000
"""The model is fitted on at most this many samples, so that its cost stops growing."""
MOST_FITTED_VIEWS = 12_000
CHUNK = 1024
"""How many vectors are fetched, or neighbourhoods weighed, at a time."""

Fetch = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""ids -> those of them that still exist, and their stored (m, v, d) views."""


class NodeView(NamedTuple):
    ids: np.ndarray
    points: np.ndarray
    pictures: dict[str, np.ndarray]


class Recogniser:
    """Any thread may call any method. Queries take no lock."""

    def __init__(self, features: Features, settings: RecognitionSettings, fetch: Fetch) -> None:
        self.features = features
        self.settings = settings
        self._fetch = fetch
        self._roster = Roster()
        self._root: Root | None = None
        self._writing = threading.Lock()
        self._rebuilding = threading.Lock()
        self._arrivals: list[Callable[[Root], None]] | None = None
        """While a new root is being built, the changes that it has to catch up with."""

    def ids(self) -> np.ndarray:
        return self._roster.listing()[0]

    def add(
        self,
        ids: ArrayLike,
        views: np.ndarray,
        labels: Sequence[str | None],
        values: Sequence[Values],
    ) -> None:
        """Learn samples from their `views` (n, v, d). An id that is here already is replaced."""
        numbers = np.array(ids, np.int64)
        if not len(numbers):
            return
        with self._writing:
            if self._root is None or not len(self._roster):
                first = Samples(numbers[:1], as_rows(views[:1, :1]), np.array([1]), [{}])
                self._root = self._new_root(fit(first, self.features, self.settings), views)
                self._arrivals = None  # a root under construction would be of other samples
            _check_length(self._root, views)
            self._roster.put(numbers, labels, values)
            classes = self._roster.classes(numbers)
            self._change(partial(Root.add, ids=numbers, views=views.copy(), classes=classes))

    def remove(self, ids: ArrayLike) -> None:
        with self._writing:
            numbers = np.array(ids, np.int64)
            numbers = numbers[self._roster.classes(numbers) != ABSENT]
            if len(numbers):
                self._roster.remove(numbers)
                self._change(partial(Root.remove, ids=numbers))
            if not len(self._roster):
                self._root = self._arrivals = None

    def _change(self, change: Callable[[Root], None]) -> None:
        assert self._root is not None
        change(self._root)
        if self._arrivals is not None:
            self._arrivals.append(change)

    def recognise(self, vectors: np.ndarray, k: int = 5) -> list[Verdict]:
        """A verdict, with the `k` nearest samples, on each of `vectors` (n, d)."""
        root = self._root
        if root is None:
            return [nothing_learned() for _ in vectors]
        _check_length(root, vectors)
        step = max(1, CHUNK * NEIGHBOURS // (max(k, NEIGHBOURS) * root.views))
        verdicts = []
        for start in range(0, len(vectors), step):
            verdicts += answer(root, self._roster, as_rows(vectors[start : start + step]), k)
        return verdicts

    def verify(self, vector: np.ndarray, label: str) -> tuple[bool, float]:
        """Whether `vector` shows `label`, and the confidence that it does."""
        root, claim = self._root, self._roster.class_of(label)
        if root is None or claim is None:
            raise NotFound(f"there is no label {label!r} to verify against")
        _check_length(root, vector)
        [verdict] = answer(root, self._roster, as_rows(vector[None]), 1)
        if verdict.best == label:
            return verdict.label == label, verdict.confidence
        [claimed] = answer(root, self._roster, as_rows(vector[None]), 1, claim)
        return False, min(claimed.confidence, 1 - verdict.confidence)

    def is_wrong(self, vector: np.ndarray, label: str | None, values: Values) -> bool:
        """Whether the present answer misses the label or values, so that learning would help."""
        root = self._root
        if root is None:
            return True
        [verdict] = self.recognise(vector[None], 1)
        if label == UNKNOWN_LABEL:
            return verdict.known
        if not verdict.known or (label is not None and verdict.label != label):
            return True
        return root.model.predictor.is_off(verdict.values, values)

    @property
    def stale(self) -> int:
        """How many nodes `rebuild(idle=True)` would still refit, at the least."""
        root = self._root
        return max(root.tree.stale, self._is_stale(root)) if root else 0

    def _is_stale(self, root: Root) -> bool:
        return root.tree_remembers or root.is_due(True, self._roster.next_class)

    def rebuild(self, idle: bool, refit: bool = True) -> bool:
        """Do one step of lazy work; False if none is due. More is due when `idle`.

        Without `refit` the model stays as it is, and only the tree is kept in shape.
        """
        with self._rebuilding:
            root = self._root
            if root is None:
                return False
            if refit and root.is_due(idle, self._roster.next_class):
                self._rebuild_root()
                return True
            if idle and root.tree_remembers:
                removals = root.changes
                root.tree.rebuild(everything=True)
                with self._writing:
                    root.tree_remembers = root.changes != removals
                return True
            return root.tree.rebuild()

    def _rebuild_root(self) -> None:
        roster = self._roster
        arrivals: list[Callable[[Root], None]] = []
        with self._writing:
            self._arrivals = arrivals
            (ids, classes), labels, next_class = (
                roster.listing(),
                len(roster.names),
                roster.next_class,
            )
        try:
            root, missing = self._build(ids, classes)
            if root:
                root.size, root.changes, root.last_id = len(ids), 0, int(ids[-1])
                root.labels, root.next_class = labels, next_class
                self._swap(root, arrivals, missing)
            else:
                self.remove(missing)
        finally:
            with self._writing:
                self._arrivals = None

    def _build(self, ids: np.ndarray, classes: np.ndarray) -> tuple[Root | None, np.ndarray]:
        """A root of these samples, and the ids of those whose features are gone."""
        chosen = ids[balanced_rows(classes, MOST_FITTED)]
        parts = [
            (found, _some_views(views, MOST_FITTED_VIEWS // len(chosen)), views[:1])
            for found, views in self._fetched(chosen)
        ]
        if not parts:
            return None, chosen
        fitted, views, examples = map(np.concatenate, zip(*parts, strict=True))
        order = fitted.argsort()
        fitted = fitted[order]
        values = [self._roster.values.get(id, {}) for id in fitted.tolist()]
        kinds = classes[ids.searchsorted(fitted)]
        samples = Samples(fitted, as_rows(views[order]), kinds, values, len(ids) / len(chosen))
        root = self._new_root(fit(samples, self.features, self.settings), examples, len(ids))
        present = np.zeros(len(ids), bool)
        for found, views in self._fetched(ids):
            rows = ids.searchsorted(found)
            root.add(found, views, classes[rows])
            present[rows] = True
        root.tree.rebuild(everything=True)
        return root, ids[~present]

    def _fetched(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        serving = self._root
        step = max(1, CHUNK // serving.views) if serving else CHUNK
        for start in range(0, len(ids), step):
            found, views = self._fetch(ids[start : start + step])
            if len(found):
                yield np.asarray(found, np.int64), views
            # Arrivals go on filling the old tree, whose leaves must not overflow meanwhile.
            if serving and len(ids) > MOST_FITTED:
                serving.tree.rebuild()

    def _swap(
        self, root: Root, arrivals: list[Callable[[Root], None]], missing: np.ndarray
    ) -> None:
        """Replay what arrived meanwhile, only the last of it under the lock, and publish."""
        done = 0
        for _ in range(3):
            for change in arrivals[done:]:
                change(root)
                done += 1
        with self._writing:
            if self._arrivals is not arrivals:
                return
            for change in arrivals[done:]:
                change(root)
            if len(missing):
                self._roster.remove(missing[~np.isin(missing * root.views, root.tree.keys())])
                root.model_remembers |= bool(np.isin(missing, root.model.fitted).any())
            self._root = root

    def _new_root(self, model: Model, views: np.ndarray, count: int = 0) -> Root:
        room = 2 * count * views.shape[1]  # until the next root, and free until it is written
        empty = tree.Tree(len(model.space.axes), self.settings.tree, capacity=room)
        return Root(model, empty, views.shape[1])

    @property
    def scale(self) -> float:
        return self._tree().scale

    @property
    def scanned(self) -> float:
        """The mean number of points that a query has been compared with, under this root."""
        searched = self._tree()
        return searched.scanned / max(searched.queries, 1)

    @property
    def familiar_share(self) -> float:
        """The share of its threshold within which an image is clearly known."""
        root = self._root
        return root.model.calibration.ratio_at(0.9) if root else 1.0

    @property
    def is_asked(self) -> bool:
        """Whether the present root has answered a query."""
        root = self._root
        return bool(root and root.tree.queries)

    @property
    def strangers_named(self) -> float:
        """The share of samples that were named in trials without their label; 0 if untried."""
        root = self._root
        return root.model.calibration.admitted if root else 0.0

    def nodes(self) -> list[tree.Node]:
        """The tree's nodes, root first. With tolerance, a size counts every view of a sample."""
        root = self._root
        top, *rest = self._tree().nodes()
        return [top._replace(stale=top.stale or bool(root and self._is_stale(root))), *rest]

    def path(self, vector: np.ndarray) -> list[int]:
        root = self._root
        if root is None:
            return [self.nodes()[0].id]
        _check_length(root, vector)
        return root.tree.path(root.model.space.project(vector[None])[0])

    def node(self, id: int) -> NodeView:
        root = self._root
        view = self._tree().view(id)
        if root is None:
            return NodeView(view.keys, view.points, {})
        ids, firsts = np.unique(view.keys // root.views, return_index=True)
        space, pictures = root.model.space, {}
        if len(ids) and self.features.picture(space.mean) is not None:
            _, views = self._fetch(ids[:: len(ids) // 256 + 1])
            pictures = node_pictures(self.features, views[:, 0], view.mdf @ space.axes)
        return NodeView(ids, view.points[firsts], pictures)

    def _tree(self) -> tree.Tree:
        root = self._root
        return root.tree if root else tree.Tree(2, self.settings.tree)

    def to_arrays(self) -> dict[str, np.ndarray]:
        with self._writing:
            arrays = {
                "made with": self._fingerprint(),
                **prefixed("roster", self._roster.to_arrays()),
            }
            if self._root:
                arrays |= prefixed("root", self._root.to_arrays())
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Continue from `to_arrays`. ValueError if they are unusable, or of other settings."""
        try:
            if not np.array_equal(arrays["made with"], self._fingerprint()):
                raise ValueError("the snapshot was made under other settings")
            roster = Roster.from_arrays(section("roster", arrays))
            root = Root.from_arrays(section("root", arrays), self.settings) if len(roster) else None
        except (LookupError, TypeError) as error:
            raise ValueError(f"the snapshot is incomplete: {error}") from error
        if root and len(root.tree) != len(roster) * root.views:
            raise ValueError("the snapshot's tree does not hold its samples")
        with self._writing:
            self._roster, self._root, self._arrivals = roster, root, None

    def _fingerprint(self) -> np.ndarray:
        settings = [FORMAT, self.features.key, self.settings.accept, dict(self.settings.circular)]
        return np.frombuffer(json.dumps(settings, sort_keys=True).encode(), np.uint8)


def _check_length(root: Root, vectors: np.ndarray) -> None:
    length, given = len(root.model.space.mean), vectors.shape[-1]
    if given != length:
        raise BadRequest(f"this collection's vectors have {length} numbers, not {given}")


def _some_views(views: np.ndarray, most: int) -> np.ndarray:
    """Of each sample's views (n, v, d) the first, and others at random up to `most`."""
    if views.shape[1] <= most:
        return views
    others = np.random.default_rng(0).random((len(views), views.shape[1] - 1)).argsort(1) + 1
    chosen = np.pad(others[:, : most - 1], ((0, 0), (1, 0)))
    return views[np.arange(len(views))[:, None], chosen]


def warm_up(settings: RecognitionSettings | None = None) -> None:
    """Compile every kernel that these settings use, or load it from numba's cache."""
    settings = settings or RecognitionSettings()
    tree.warm_up(settings.tree)
    views = np.random.default_rng(0).random((6, 1, 4), np.float32)
    recogniser = Recogniser(features_named("vectors"), settings, lambda ids: (ids, views[ids]))
    recogniser.add(np.arange(6), views, list("aaabbb"), [{}] * 6)
    recogniser.rebuild(idle=True)
    recogniser.recognise(views[0])
