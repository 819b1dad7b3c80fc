"""From a query's neighbours to its label, or to "unknown"."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.kernels import ABSENT, NEGATIVE, NEIGHBOURS, UNLABELLED
from foveal.recognition.model import Model
from foveal.recognition.root import Root
from foveal.recognition.roster import Roster

WIDER = 256
"""How many neighbours are searched for a guess when none of the nearest has a label."""
FLAW_CAP = 20.0
"""A flaw multiplies the strangeness by this at most, so that a learned image is always known."""
CLEAR_FLAW = 1.1
"""A picture that fails inspection more narrowly than this is unknown, rather than defective."""


class Verdict(NamedTuple):
    label: str | None
    best: str | None
    known: bool
    confidence: float
    distance: float
    """The strangeness, which is within `threshold` exactly when the image is known."""
    threshold: float
    values: dict[str, float]
    spread: dict[str, float]
    ids: list[int]
    distances: list[float]


class Evidence(NamedTuple):
    """A row from `kernels.judge`."""

    to_label: float
    lead: float
    against: float
    to_unlabelled: float


class Decision(NamedTuple):
    kind: int
    named: bool
    confidence: float
    strangeness: float
    threshold: float
    flaw: float = 0
    distance: float = math.inf
    """To the class's own samples."""


def nothing_learned() -> Verdict:
    return Verdict(None, None, False, 0.0, 0.0, 0.0, {}, {}, [], [])


def answer(
    root: Root, roster: Roster, vectors: np.ndarray, k: int, claim: int = ABSENT
) -> list[Verdict]:
    """Verdicts on float32 `vectors` (m, d), with `k` matches. With a `claim`, on that class."""
    model = root.model
    points = kernels.project(vectors, model.space.mean, model.space.axes, model.space.lift)
    ids, distances, near = root.nearest(points, max(k, NEIGHBOURS))
    classes = roster.classes(ids)
    winners, evidence = kernels.judge(points, near, ids, classes, model.doubted, claim)
    verdicts = []
    for row, winner in enumerate(winners.tolist()):
        found, gaps, kinds = ids[row].tolist(), distances[row].tolist(), classes[row].tolist()
        if ABSENT in kinds:  # padding, or a sample that is being forgotten right now
            present = [kind != ABSENT for kind in kinds]
            found, gaps, kinds = (list(compress(each, present)) for each in (found, gaps, kinds))
        if not found:
            verdicts.append(nothing_learned())
            continue

        # The model cannot be expected to explain a kind of thing that arrived after it.
        newcomer = winner >= root.next_class or (kinds[0] == UNLABELLED and found[0] > root.last_id)
        vector = None if newcomer else vectors[row]
        decision = _decide(model, vector, winner, Evidence(*evidence[row].tolist()), gaps[-1])
        if decision.flaw > CLEAR_FLAW and claim == ABSENT:
            decision = _as_defect(model, roster, vectors[row], decision, kinds)
        if decision.kind == UNLABELLED and roster.names:
            decision = decision._replace(kind=_guess(root, roster, points[row]), confidence=0.0)

        values: dict[str, float] = {}
        spread: dict[str, float] = {}
        if roster.values:
            taught = [roster.values.get(id, {}) for id in found[:NEIGHBOURS]]
            values, spread = model.predictor.predict(vectors[row], taught, gaps[:NEIGHBOURS])
        best = roster.names.get(decision.kind)
        verdicts.append(
            Verdict(
                best if decision.named else None,
                best,
                decision.strangeness <= decision.threshold,
                decision.confidence,
                decision.strangeness,
                decision.threshold,
                values,
                spread,
                found[:k],
                gaps[:k],
            )
        )
    return verdicts


def _decide(
    model: Model, vector: np.ndarray | None, winner: int, evidence: Evidence, farthest: float
) -> Decision:
    """Whether the class that won the vote holds. Without a `vector`, flaws are not looked for."""
    calibration = model.calibration

    def judged(kind: int, distance: float) -> tuple[float, float]:
        """The strangeness as a picture of this class, over its threshold; and the flaw."""
        ratio = distance / calibration.threshold_of(kind)
        flaw = 0.0 if vector is None or ratio == math.inf else model.flaw(vector, kind)
        flaw = min(flaw, FLAW_CAP * ratio)
        return max(ratio, flaw), flaw

    as_label, flaw = judged(winner, evidence.to_label)
    ratio = min(as_label, judged(UNLABELLED, evidence.to_unlabelled)[0])
    threshold = calibration.threshold_of(winner)
    if ratio == math.inf:  # every neighbour is a negative example
        ratio = max(farthest / threshold, 2)
    if evidence.against > 0:
        ratio, flaw = max(ratio, 1.001 + evidence.against), 0.0
    if winner == UNLABELLED:
        return Decision(winner, False, calibration.familiarity(ratio), ratio * threshold, threshold)
    as_label = max(as_label, ratio)
    confidence = calibration.chance_known(as_label) * calibration.chance_right(evidence.lead)
    return Decision(
        winner, as_label <= 1, confidence, ratio * threshold, threshold, flaw, evidence.to_label
    )


def _as_defect(
    model: Model, roster: Roster, vector: np.ndarray, sound: Decision, neighbours: list[int]
) -> Decision:
    """Give a flawed picture the label that such pictures go by, if there is one.

    No two flaws are alike, so it lies nearer to sound parts than to other flawed ones, and loses
    the vote.
    """
    defects = [kind for kind in model.defects.get(sound.kind, ()) if kind in roster.names]
    if not defects:
        return sound
    kind = next((kind for kind in neighbours if kind in defects), defects[0])
    calibration = model.calibration
    threshold = calibration.threshold_of(kind)
    ratio = max(sound.distance / threshold, model.flaw(vector, kind))
    confidence = calibration.familiarity(ratio) * (1 - calibration.familiarity(sound.flaw))
    return Decision(kind, ratio <= 1, confidence / len(defects), ratio * threshold, threshold)


def _guess(root: Root, roster: Roster, point: np.ndarray) -> int:
    """The nearest label in a wider circle, or else the commonest."""
    classes = roster.classes(root.tree.search(point[None], WIDER)[0][0] // root.views)
    labelled = classes[classes > NEGATIVE]
    return int(labelled[0]) if len(labelled) else roster.commonest()
