"""From a query's neighbours to its label, or to "unknown"."""

import math
from typing import NamedTuple

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.kernels import ABSENT, NEGATIVE, UNLABELLED
from foveal.recognition.model import NEIGHBOURS, with_flaw
from foveal.recognition.root import Root
from foveal.recognition.roster import Roster

WIDER = 256
"""How many neighbours are searched for a guess when none of the nearest has a label."""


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


def nothing_learned() -> Verdict:
    return Verdict(None, None, False, 0.0, 0.0, 0.0, {}, {}, [], [])


def answer(
    root: Root, roster: Roster, vectors: np.ndarray, k: int, claim: int = ABSENT
) -> list[Verdict]:
    """Verdicts on float32 `vectors` (m, d), with `k` matches. With a `claim`, on that class."""
    model, calibration = root.model, root.model.calibration
    threshold = calibration.threshold
    points = kernels.project(vectors, model.space.mean, model.space.axes, model.space.lift)
    ids, distances, near = root.nearest(points, max(k, NEIGHBOURS))
    classes = roster.classes(ids)
    winners, evidence = kernels.judge(points, near, classes, claim, NEIGHBOURS)
    flaws = model.flaws.score(model.flaws.unexplained(vectors))
    verdicts = []
    rows = zip(winners.tolist(), evidence.tolist(), flaws.tolist(), ids.tolist(), strict=True)
    for row, (winner, (to_label, lead, against, to_unlabelled), flaw, found) in enumerate(rows):
        gaps, kinds = distances[row].tolist(), classes[row].tolist()
        if ABSENT in kinds:  # padding, or a sample that is being forgotten right now
            found = [id for id, kind in zip(found, kinds, strict=True) if kind != ABSENT]
            gaps = [gap for gap, kind in zip(gaps, kinds, strict=True) if kind != ABSENT]
        if not found:
            verdicts.append(nothing_learned())
            continue

        # The model cannot be expected to explain a kind of thing that arrived after it.
        newcomer = winner >= root.next_class or (kinds[0] == UNLABELLED and found[0] > root.last_id)
        flaw = 0.0 if newcomer else flaw * model.flaw_gain
        to_label = with_flaw(to_label, flaw)
        strangeness = min(to_label, with_flaw(to_unlabelled, flaw))
        if strangeness == math.inf:  # every neighbour is a negative example
            strangeness = max(gaps[-1], 2 * threshold)
        if against > 0:
            strangeness = max(strangeness, threshold * (1.001 + against))
        known = strangeness <= threshold

        if roster.names:
            familiarity = calibration.familiarity(max(to_label, strangeness))
            confidence = familiarity * calibration.chance_right(lead)
            if winner == UNLABELLED:
                winner = _guess(root, roster, points[row])
        else:
            confidence = calibration.familiarity(strangeness)
        best = roster.names.get(winner)
        named = known and to_label <= threshold and (claim == ABSENT or lead >= 0)

        values: dict[str, float] = {}
        spread: dict[str, float] = {}
        if roster.values:
            taught = [roster.values.get(id, {}) for id in found[:NEIGHBOURS]]
            values, spread = model.predictor.predict(vectors[row], taught, gaps[:NEIGHBOURS])
        label = best if named else None
        verdicts.append(
            Verdict(
                label,
                best,
                known,
                confidence,
                strangeness,
                threshold,
                values,
                spread,
                found[:k],
                gaps[:k],
            )
        )
    return verdicts


def _guess(root: Root, roster: Roster, point: np.ndarray) -> int:
    """The nearest label in a wider circle, or else the commonest."""
    classes = roster.classes(root.tree.search(point[None], WIDER)[0][0] // root.views)
    labelled = classes[classes > NEGATIVE]
    return int(labelled[0]) if len(labelled) else roster.commonest()
