"""A Bayes filter over a route's places, with one more state for "somewhere else".

Only a few guesses are carried from step to step. The rest of the route gets its chance through
places that a quick search proposes, which is how a robot starts, and recovers from being carried.
On so few numbers, plain Python is quicker than numpy.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from foveal.navigation.belief import FAIR_SCORE, GUESSES, STEPS, USUAL_PACE, Belief
from foveal.navigation.cues import Sight
from foveal.navigation.route import Match, Route
from foveal.navigation.view import View

LEAVING = 0.09
"""The chance, at each new view, that the robot is no longer where it was heading."""
CUT_SCORE, CUT_LEAVING = 2.8, 0.2
"""A view that scores under this against the last hints at being carried: so much for a point."""
MOST_LEAVING = 0.92
RETURNING, ENTERING = 0.02, 0.55
"""The chances that a lost robot is where it was heading after all, or anywhere on the route."""
LEAST_BAR, LOST_BAR = 1.6, 3.5
"""The score that a view must pass to speak for the route. A lost robot has the higher bar."""
BAR_SHARE, POOR_SCORE, BEST_SCORE = 0.65, 3.6, 20
"""The bar rises by this share of the usual score, from a poor one to the best."""
SLOPE = 0.75
"""A score less the bar, times this, is a log likelihood ratio. It is low because successive views
err alike, so a weak stretch takes several views to lose the robot, or to find it."""
NEAR_SLOPE, FAR_SLOPE = 0.36, 0.6
"""Likewise among places. Neighbours' scores err alike from view to view, so they count for less."""
APART, RIVALS = 5, 35.0
"""Places this far from the best are its rivals. The world has so many like each of them."""
MOST_RIVALRY = 3.0
"""A rival that matches better than this ratio is the same place on another lap."""
LEARNING, FORGETTING = 0.5, 0.03
"""The weight of the latest view in the pace and the usual score. A lost robot forgets slowly."""
PROPOSALS, FEW_PROPOSALS = 16, 6
SEARCH_EVERY = 4
"""A robot that is sure of its place makes a small search at every so many steps."""
UNLIKELY = 0.005
"""Places with less chance than this are not compared."""
STILL = 12
"""A view's sameness with the last, to this power, is the chance that the robot has hardly moved."""
STANDING = tuple({0: 0.6, 1: 0.2, -1: 0.2}.get(step, 0) for step in STEPS)
NEARBY = {0: 1, 1: 0.95, 2: 0.8}
"""How much a place supports those that are so far away."""


class Location(NamedTuple):
    frame: int
    lost: bool
    confidence: float
    """The probability that the robot is within two places of the frame."""
    offset: float


def locate(route: Route, belief: Belief, view: View) -> tuple[Location, Belief]:
    """Where a robot is that believed `belief` and now sees `view`; and what it believes then."""
    guesses = [(route.place_of[f], chance) for f, chance in belief.guesses if f < route.length]
    if view.look is not None and not view.look.any():  # a covered lens, or darkness
        blind = replace(belief, found=min(belief.found, 0.25), landmark=b"")
        return Location(route.middles[guesses[0][0]] if guesses else 0, True, 0.0, 0.0), blind
    count, sights = len(route.middles), route.see(view)
    sameness, continuity = route.against(sights, belief.landmark)
    leaving = min(LEAVING + CUT_LEAVING * max(0, CUT_SCORE - continuity), MOST_LEAVING)
    expected = _predict(guesses, belief.pace, sameness**STILL, count)
    matches, searched = _look_around(route, belief, sights, expected)
    found, as_expected = _weigh(belief, leaving, expected, matches, count)
    likeliest = _likeliest(expected, matches, as_expected)
    best, agreement = _centre_of(likeliest, count)

    age = 0 if searched else belief.age + 1
    # The same view again is no second witness. It may raise doubt, but it removes doubt only if it
    # would convince a robot that has just been switched on.
    if sameness == 1 and (belief.found >= 0.5 or _weigh(Belief(), 1, {}, matches, count)[0] < 0.5):
        found = min(found, belief.found)
        belief = replace(belief, found=found, age=age)
    else:
        score = min(max(matches[best].whether, 0), BEST_SCORE) if found >= 0.5 else FAIR_SCORE
        rate = FORGETTING if found < 0.5 and belief.usual_score > score else LEARNING
        belief = Belief(
            guesses=[(route.middles[place], chance) for place, chance in likeliest],
            found=found,
            pace=_adapt(belief.pace, guesses, best, count, LEARNING * found * agreement),
            usual_score=belief.usual_score + rate * (score - belief.usual_score),
            age=age,
            landmark=sights[0].fine.tobytes(),
        )
    frame, match = route.best_frame(sights, best, matches[best])
    return Location(frame, found < 0.5, min(found * agreement, 1.0), match.offset), belief


def _predict(
    guesses: list[tuple[int, float]], pace: tuple[float, ...], standing: float, count: int
) -> dict[int, float]:
    """The chance of having moved to each place. The end leads on to the start, for loops."""
    moves = [
        (step, standing * still + (1 - standing) * (own + usual) / 2)
        for step, still, own, usual in zip(STEPS, STANDING, pace, USUAL_PACE, strict=True)
    ]
    expected: dict[int, float] = {}
    for place, weight in guesses:
        for step, chance in moves if weight > UNLIKELY else ():
            reached = (place + step) % count
            expected[reached] = expected.get(reached, 0) + weight * chance
    return {place: chance for place, chance in expected.items() if chance > UNLIKELY}


def _look_around(
    route: Route, belief: Belief, sights: list[Sight], expected: dict[int, float]
) -> tuple[dict[int, Match], bool]:
    """How the view matches the candidate places, and whether the whole route was searched."""

    def compare(places: list[int]) -> dict[int, Match]:
        matches = route.compare(sights, [route.middles[place] for place in places])
        return dict(zip(places, matches, strict=True))

    matches = compare(list(expected))
    good = max(0.6 * belief.usual_score, 6)
    content = belief.found > 0.9 and any(match.whether > good for match in matches.values())
    if content and belief.age + 1 < SEARCH_EVERY:
        return matches, False
    proposed = route.propose(sights, FEW_PROPOSALS if content else PROPOSALS)
    return matches | compare(sorted(proposed - matches.keys())), True


def _weigh(
    belief: Belief,
    leaving: float,
    expected: dict[int, float],
    matches: dict[int, Match],
    count: int,
) -> tuple[float, float]:
    """The probability that the robot is on the route and, if so, that it is where expected."""
    # In good light the bar is high, so that leaving the route is noticed at once. In poor light
    # it sinks, but only for a robot that is tracking: to be found always takes a good match.
    bar = max(LEAST_BAR, BAR_SHARE * (belief.usual_score - POOR_SCORE))
    entry = max(bar, LOST_BAR)

    def ratio(score: float) -> float:
        """Scores beyond the bars count twice: chance seldom tops them, nor the route fails them."""
        doubled = 2 * score - min(max(score, LEAST_BAR), entry)
        return math.exp(SLOPE * min(max(doubled - entry, -99), 200))

    ratios = {place: ratio(match.whether) for place, match in matches.items()}
    tracking = (1 - leaving) * belief.found
    loose = 1 - tracking
    heading = tracking * math.exp(SLOPE * (entry - bar)) + loose * RETURNING
    ahead = heading * sum(chance * ratios[place] for place, chance in expected.items())
    on_route = ahead + loose * ENTERING / count * sum(ratios.values())
    # The route's other places stand for the look-alikes that there may be elsewhere.
    top = max(ratios, key=ratios.__getitem__)
    far = (ratio for p, ratio in ratios.items() if APART < (p - top) % count < count - APART)
    rivals = sum(min(ratio, MOST_RIVALRY) for ratio in far)
    elsewhere = loose * (1 - RETURNING - ENTERING) * (1 + RIVALS * rivals / count)
    return on_route / (on_route + elsewhere), ahead / on_route


def _likeliest(
    expected: dict[int, float], matches: dict[int, Match], as_expected: float
) -> list[tuple[int, float]]:
    """The likeliest places if the robot is on the route, best first, with their probabilities."""
    chances = dict.fromkeys(matches, 0.0)
    for share, prior, slope in (
        (as_expected, expected, NEAR_SLOPE),
        (1 - as_expected, dict.fromkeys(matches, 1.0), FAR_SLOPE),
    ):
        top = max((matches[place].where for place in prior), default=0)
        weights = {p: c * math.exp(slope * (matches[p].where - top)) for p, c in prior.items()}
        total = sum(weights.values())
        for place, weight in weights.items():
            chances[place] += share * weight / total
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    return [(place, min(chances[place], 1.0)) for place in ranked[:GUESSES]]


def _centre_of(likeliest: list[tuple[int, float]], count: int) -> tuple[int, float]:
    """The guess with the most support around it, and the probability of its neighbourhood."""
    serious = likeliest[:1] + [guess for guess in likeliest[1:] if guess[1] > UNLIKELY]

    def around(centre: int) -> list[tuple[float, float]]:
        gaps = ((min((p - centre) % count, (centre - p) % count), c) for p, c in serious)
        return [(NEARBY[gap], chance) for gap, chance in gaps if gap in NEARBY]

    best = max((place for place, _ in serious), key=lambda p: sum(s * c for s, c in around(p)))
    return best, sum(chance for _, chance in around(best))


def _adapt(
    pace: tuple[float, ...], guesses: list[tuple[int, float]], place: int, count: int, rate: float
) -> tuple[float, ...]:
    """The pace, nudged towards the step that led from the guesses to this place."""
    made = [0.0] * len(STEPS)
    for before, chance in guesses:
        step = (place - before - STEPS.start) % count
        if step < len(STEPS) and STEPS[step]:
            made[step] += chance * USUAL_PACE[step]
    total = sum(made)
    rate /= total + UNLIKELY
    return tuple(own + rate * (now - total * own) for own, now in zip(pace, made, strict=True))
