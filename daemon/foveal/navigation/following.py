"""A Bayes filter over a route's places, with one more state for "somewhere else".

Only a few guesses are carried from step to step. The rest of the route gets its chance through
places that a quick search proposes, which is how a robot starts, and recovers from being carried.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveal.navigation.belief import FAIR_SCORE, GUESSES, STEPS, USUAL_PACE, Belief
from foveal.navigation.route import Route
from foveal.navigation.view import View

LEAVING = 0.06
"""The chance, at each new view, that the robot is no longer where it was heading."""
RETURNING, ENTERING = 0.05, 0.2
"""The chances that a lost robot is where it was heading after all, or anywhere on the route."""
LEAST_BAR, LOST_BAR = 1.0, 2.4
"""A score less the bar is a log likelihood ratio. A lost robot has the higher bar to pass."""
BAR_SHARE, POOR_SCORE, BEST_SCORE = 0.6, 2.3, 14
"""The bar rises by this share of the usual score, from a poor one to the best."""
LEARNING = 0.15
"""The weight of the latest view in the robot's pace and usual score."""
PROPOSALS = 48
SEARCH_EVERY = 4
STILL = 4
STANDING = np.where(STEPS == 0, 0.6, 0.2 * (abs(STEPS) == 1))
NEARBY = np.array([1, 0.8, 0.5, 0])
"""How much a place supports those that are 0, 1, 2 and more away."""


class Location(NamedTuple):
    frame: int
    lost: bool
    confidence: float
    """The probability that the robot is within two places of the frame."""
    offset: float


def locate(route: Route, belief: Belief, view: View) -> tuple[Location, Belief]:
    """Where a robot is that believed `belief` and now sees `view`; and what it believes then."""
    count = len(route.middles)
    guesses = route.place_of[np.minimum(belief.frames, route.length - 1)]
    if view.look is not None and not view.look.any():  # a covered lens, or darkness
        blind = replace(belief, found=min(belief.found, 0.25), landmark=b"")
        return Location(int(route.middles[guesses[0]]), True, 0.0, 0.0), blind
    sameness = route.sameness(view, belief.landmark)
    standing = sameness**STILL

    # The end leads on to the start, in case the route is a loop.
    reached = (guesses[:, None] + STEPS) % count
    pace = standing * STANDING + (1 - standing) * (belief.pace + USUAL_PACE) / 2
    moves = belief.weights[:, None] * pace
    places, expected, scores, searched = _candidates(route, belief, view, reached, moves)
    weights, found = _weigh(belief, expected, scores, count)

    likeliest = np.argsort(-weights)[:GUESSES]
    apart = abs(places[likeliest, None] - places)
    apart = np.minimum(np.minimum(apart, count - apart), len(NEARBY) - 1)
    winner = (NEARBY[apart] @ weights).argmax()
    best, agreement = likeliest[winner], float((NEARBY[apart[winner]] > 0) @ weights)

    age = 0 if searched else belief.age + 1
    # The same view again is no second witness. It may raise doubt, but it removes doubt only if it
    # would convince a robot that has just been switched on.
    if sameness == 1 and (belief.found >= 0.5 or _weigh(Belief(), 0, scores, count)[1] < 0.5):
        found = min(found, belief.found)
        belief = replace(belief, found=found, age=age)
    else:
        made = (moves * (reached == places[best])).sum(0) * (STEPS != 0)
        learned = LEARNING * found * agreement / (made.sum() + 1e-3)
        score = min(max(float(scores[0, best]), 0), BEST_SCORE) if found >= 0.5 else FAIR_SCORE
        belief = Belief(
            frames=route.middles[places[likeliest]],
            weights=weights[likeliest] / weights[likeliest].sum(),
            found=found,
            pace=belief.pace + learned * (made - made.sum() * belief.pace),
            usual_score=belief.usual_score + LEARNING * (score - belief.usual_score),
            age=age,
            landmark=route.landmark(view),
        )
    frame = route.best_frame(view, int(places[best]))
    confidence = min(found * agreement, 1.0)
    return Location(frame, found < 0.5, confidence, route.offset(view, frame)), belief


def _candidates(
    route: Route, belief: Belief, view: View, reached: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Places, the chance of having moved to each, their scores, and whether all were searched."""
    expected: dict[int, float] = {}
    for place, chance in zip(reached.ravel().tolist(), moves.ravel().tolist(), strict=True):
        if chance > 1e-4:
            expected[place] = expected.get(place, 0) + chance
    scores = route.score(view, route.middles[list(expected)])
    content = belief.found > 0.9 and scores[0].max(initial=0) > max(0.75 * belief.usual_score, 5)
    search = not content or belief.age + 1 >= SEARCH_EVERY
    if search:
        fresh = sorted(set(route.propose(view, PROPOSALS).tolist()) - expected.keys())
        expected |= dict.fromkeys(fresh, 0.0)
        scores = np.append(scores, route.score(view, route.middles[fresh]), 1)
    return np.array(list(expected)), np.array(list(expected.values())), scores, search


def _weigh(
    belief: Belief, expected: np.ndarray | float, scores: np.ndarray, count: int
) -> tuple[np.ndarray, float]:
    """Each candidate's probability if the robot is on the route, and the probability that it is."""
    # In good light the bar is high, so that leaving the route is noticed at once. In poor light
    # it sinks, but only for a robot that is tracking: to be found always takes a good match.
    bar = max(LEAST_BAR, BAR_SHARE * (belief.usual_score - POOR_SCORE))
    entry = max(bar, LOST_BAR)
    tracking = (1 - LEAVING) * belief.found
    loose = 1 - tracking
    prior = (tracking * math.exp(entry - bar) + loose * RETURNING) * expected
    # Chance hardly ever gives a good score, so what lies beyond one counts twice.
    evidence = scores - entry + np.maximum(scores - max(entry, FAIR_SCORE), 0)
    ratios = np.exp(np.clip(evidence, -99, 300, dtype=float))
    whether, where = (prior + loose * ENTERING / count) * ratios
    on_route = float(whether.sum())
    return where / where.sum(), on_route / (on_route + loose * (1 - RETURNING - ENTERING))
