"""Named numbers on samples: classes made from them, and their prediction for a new image.

A prediction is a weighted mean of the neighbours' values and of a trend. The weights are
chosen on held-out blocks of time, so values that the images do not explain come out as their mean.
Inside, a value is a complex number: itself, or for an angle a point on the unit circle.
"""

import cmath
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foveal.recognition.trends import Basis, bases, fit_trend

Values = Mapping[str, float]

NEIGHBOURS = 32
MOST_CLASSES = 12
LEAST_CLASS_SIZE = 4
MOST_FITTED_NAMES = 16
LEAST_TO_FIT = 40
POWERS = (2, 4, 8)
TREND_WEIGHTS = (1e4, 300, 100, 30, 10, 3, 1, 0.1)
LUCK = 0.02
OFF_SHARE = 0.25
"""A prediction is off when it misses by this share of the value's standard deviation."""


def time_folds(n: int, folds: int = 5) -> np.ndarray:
    """Contiguous blocks. In a recording, a random fold would hold near-copies of the rest."""
    return np.arange(n) * folds // max(n, 1)


def classes_from_values(values: Sequence[Values], circular: Values) -> np.ndarray:
    """A class (n,) for each sample, -1 without values. Equal values always share a class."""
    classes = np.array([0 if sample else -1 for sample in values], np.int32)
    columns = []
    for name in _commonest(values):
        column = _column(values, name, circular.get(name))
        column = np.nan_to_num((column - np.nanmean(column)) / (np.nanstd(column) or 1))
        columns += [column.real, column.imag]
    if not columns:
        return classes
    table = np.array(columns).T
    for new in range(1, min(MOST_CLASSES, int((classes == 0).sum()) // LEAST_CLASS_SIZE)):
        scatter = np.array([table[classes == c].var(0) * (classes == c).sum() for c in range(new)])
        widest, axis = np.unravel_index(scatter.argmax(), scatter.shape)
        if scatter[widest, axis] < 1e-9:
            break
        members = classes == widest
        classes[members & (table[:, axis] > table[members, axis].mean())] = new
    return classes


class _Rule(NamedTuple):
    """How one name is predicted. A neighbour at distance `d` weighs `(reach / d) ** power`."""

    power: float = 4
    reach: float = 1
    trend_weight: float = 0
    error: float = 0
    """The root mean square error on held-out samples."""
    deviation: float = 0
    """The error of always answering the mean."""
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Predictor:
    """Predicts values. Until it is fitted, and for a new name, it averages the neighbours."""

    circular: Values
    rules: dict[str, _Rule] = field(default_factory=dict)
    trends: dict[str, np.ndarray] = field(default_factory=dict)
    """For each name, the weights of the bases' terms."""
    bases: list[Basis] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        circular: Values,
        vectors: np.ndarray,
        values: Sequence[Values],
        folds: np.ndarray,
        neighbours: np.ndarray,
        distances: np.ndarray,
        mirror: np.ndarray | None = None,
    ) -> "Predictor":
        """Fit on raw features (n, d).

        `neighbours` and `distances` (n, k) give each sample's nearest rows outside its fold, padded
        with -1. `mirror` says which of the leading features trade places in a mirror image.
        """
        predictor = cls(circular)
        names = _commonest(values)
        if not names or len(values) < LEAST_TO_FIT:
            return predictor
        predictor.bases.extend(bases(vectors, mirror))
        for name in names:
            column = _column(values, name, circular.get(name))
            has = ~np.isnan(column)
            around = np.where(neighbours >= 0, column[neighbours], np.nan)[has]
            if has.sum() < LEAST_TO_FIT or np.isnan(around).all() or np.ptp(folds[has]) == 0:
                continue
            predictor.trends[name], held_out = fit_trend(
                predictor.bases, vectors[has], column[has], folds[has]
            )
            predictor.rules[name] = _fit_rule(
                column[has], held_out, around, distances[has], circular.get(name)
            )
        return predictor

    def predict(
        self, vector: np.ndarray, neighbour_values: Sequence[Values], distances: Sequence[float]
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The values for raw features (d,), and for each the error to expect."""
        values, spread = {}, {}
        terms = np.concatenate([*(basis.terms(vector) for basis in self.bases), [1.0]])
        for name in dict.fromkeys(itertools.chain(self.rules, *neighbour_values)):
            rule, period = self.rules.get(name, _Rule()), self.circular.get(name)
            # Plain Python: on so few numbers, it is quicker than numpy.
            votes = [
                ((rule.reach / max(distance, 1e-9 * rule.reach)) ** rule.power, sample[name])
                for sample, distance in zip(neighbour_values, distances, strict=True)
                if name in sample
            ]
            total = sum(weight for weight, _ in votes) + rule.trend_weight
            mean = sum(weight / total * _encode(value, period) for weight, value in votes)
            if name in self.trends:
                mean += rule.trend_weight / total * complex(*(self.trends[name] @ terms))
            if period:
                values[name] = (cmath.phase(mean) / math.tau * period) % period
            else:
                seen = [value for _, value in votes]
                values[name] = min(max(mean.real, min([rule.low, *seen])), max([rule.high, *seen]))
            misses = [math.sqrt(w / total) * _gap(v, values[name], period) for w, v in votes]
            spread[name] = math.hypot(*misses, math.sqrt(rule.trend_weight / total) * rule.error)
        return values, spread

    def is_off(self, predicted: Values, actual: Values) -> bool:
        """Whether any of the actual values was missed, or not predicted at all."""
        return any(
            name not in predicted
            or _gap(predicted[name], value, self.circular.get(name))
            > max(OFF_SHARE * self.rules.get(name, _Rule()).deviation, 1e-6 * max(abs(value), 1))
            for name, value in actual.items()
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "names": np.array(list(self.rules), str),
            "rules": np.array(list(self.rules.values()), np.float64),
            "trends": np.array(list(self.trends.values()), np.float64),
            "bases": np.array(len(self.bases)),
            **{
                f"{part}{number}": array
                for number, basis in enumerate(self.bases)
                for part, array in basis._asdict().items()
            },
        }

    @classmethod
    def from_arrays(cls, circular: Values, arrays: Mapping[str, np.ndarray]) -> "Predictor":
        names = arrays["names"].tolist()
        rules = [_Rule(*row) for row in arrays["rules"].tolist()]
        return cls(
            circular,
            dict(zip(names, rules, strict=True)),
            dict(zip(names, arrays["trends"], strict=True)),
            [
                Basis(*(arrays[f"{part}{number}"] for part in Basis._fields))
                for number in range(arrays["bases"])
            ],
        )


def _fit_rule(
    column: np.ndarray,
    trend: np.ndarray,
    around: np.ndarray,
    distances: np.ndarray,
    period: float | None,
) -> _Rule:
    """The weights that best predict `column` (n,) from its `trend` and its neighbours (n, k)."""
    tested = ~np.isnan(around).all(1)
    distances = np.where(np.isnan(around), np.inf, distances.astype(np.float64))[tested]
    actual, trend, around = column[tested], trend[tested], np.nan_to_num(around[tested])
    reach = float(np.median(distances.min(1))) or 1.0

    def error(predicted: np.ndarray) -> float:
        if period:
            return _rms(np.angle(predicted * actual.conj()) / math.tau * period)
        return _rms((predicted - actual).real)

    errors = {}
    for power in POWERS:
        weights = (reach / np.maximum(distances, 1e-9 * reach)) ** power
        votes, total = (weights * around).sum(1), weights.sum(1)
        for weight in TREND_WEIGHTS:
            errors[power, weight] = error((votes + weight * trend) / (total + weight))
    # The neighbours must earn their say by more than luck would.
    power, weight = min(
        errors, key=lambda way: errors[way] * (1 + LUCK * (way[1] < TREND_WEIGHTS[0]))
    )
    low, high = float(column.real.min()), float(column.real.max())
    return _Rule(power, reach, weight, errors[power, weight], error(column.mean()), low, high)


def _commonest(values: Sequence[Values]) -> list[str]:
    counts = Counter(itertools.chain.from_iterable(values))
    return [name for name, _ in counts.most_common(MOST_FITTED_NAMES)]


def _column(values: Sequence[Values], name: str, period: float | None) -> np.ndarray:
    """One name's encoded values (n,), NaN for a sample without it."""
    encoded = [_encode(sample[name], period) if name in sample else math.nan for sample in values]
    return np.array(encoded, complex)


def _encode(value: float, period: float | None) -> complex:
    return cmath.rect(1, math.tau * (value % period) / period) if period else value


def _gap(a: float, b: float, period: float | None) -> float:
    return abs(math.remainder(a - b, period) if period else a - b)


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
