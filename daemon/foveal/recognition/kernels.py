"""The compiled arithmetic of a query, and of finding near-duplicates."""

import numpy as np

from foveal.compiling import kernel

compiled = kernel(fastmath={"reassoc", "contract"})
f32 = np.float32

# Classes that are no label. Labels count from 1.
NEGATIVE = 0
UNLABELLED = -1
ABSENT = -2

NEIGHBOURS = 32
"""How many samples have a say in an answer."""
VOTE_RIDGE = 0.03
DOUBTED_RIDGE = 15.0
HULL_RIDGE = 0.3


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = f32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@compiled
def _among(id: int, ids: np.ndarray) -> bool:
    found = False
    for other in ids:
        found |= other == id
    return found


@compiled
def project(vectors: np.ndarray, mean: np.ndarray, axes: np.ndarray, lift: float) -> np.ndarray:
    """(n, d) -> (n, D): `y = axes @ (x - mean)`, divided by `hypot(|y|, lift)` if lift > 0."""
    points = np.empty((len(vectors), len(axes)), f32)
    centred = np.empty(len(mean), f32)
    for row in range(len(vectors)):
        for i in range(len(mean)):
            centred[i] = vectors[row, i] - mean[i]
        length = lift * lift
        for axis in range(len(axes)):
            points[row, axis] = _dot(axes[axis], centred)
            length += float(points[row, axis]) ** 2
        if lift > 0:
            for axis in range(len(axes)):
                points[row, axis] /= np.sqrt(length)
    return points


@compiled
def unexplained(
    vectors: np.ndarray, mean: np.ndarray, axes: np.ndarray, limits: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """(n, d) -> (n, cells): the squares that orthonormal `axes`, up to their `limits`, leave."""
    count = 0
    for cell in cells:
        count = max(count, cell + 1)
    squares, rest = np.zeros((len(vectors), count)), np.empty(len(mean), f32)
    for row in range(len(vectors)):
        for i in range(len(mean)):
            rest[i] = vectors[row, i] - mean[i]
        for axis in range(len(axes)):
            along = min(max(_dot(axes[axis], rest), -limits[axis]), limits[axis])
            for i in range(len(mean)):
                rest[i] -= along * axes[axis, i]
        if count == 1:  # vectorised, and without a wait for each sum
            squares[row, 0] = _dot(rest, rest)
        else:
            for i in range(len(mean)):
                squares[row, cells[i]] += float(rest[i]) ** 2
    return squares


@compiled
def _solve(matrix: np.ndarray, x: np.ndarray) -> None:
    """Cholesky's method on a lower triangle, which it overwrites. `x` becomes the solution."""
    n = len(x)
    for i in range(n):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(max(rest, 1e-12)) if i == j else rest / matrix[j, j]
        for k in range(i):
            x[i] -= matrix[i, k] * x[k]
        x[i] /= matrix[i, i]
    for i in range(n - 1, -1, -1):
        x[i] /= matrix[i, i]
        for k in range(i):
            x[k] -= matrix[i, k] * x[i]


@compiled
def _votes(gram: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Each neighbour's weight in a Gaussian kernel regression at the query.

    Unlike a plain vote, it counts a clump of similar neighbours about once. A neighbour's ridge
    shrinks with its distance, so that a learned image gets its own label.
    """
    n = len(gram)
    width = 1e-30
    for i in range(n):
        width += gram[i, i] / n
    system, votes = np.empty((n, n)), np.empty(n)
    for i in range(n):
        for j in range(i):
            system[i, j] = np.exp((2 * gram[i, j] - gram[i, i] - gram[j, j]) / width)
        system[i, i] = 1 + ridges[i] * gram[i, i] / width + 1e-5
        votes[i] = np.exp(-gram[i, i] / width)
    _solve(system, votes)
    return votes


@compiled
def _hull_distance(gram: np.ndarray, classes: np.ndarray, own: int | np.int64) -> float:
    """From the query to the nearest blend of one class's neighbours that stays close to them."""
    members = np.empty(len(classes), np.int64)
    n, nearest = 0, np.inf
    for i in range(len(classes)):
        if classes[i] == own:
            members[n], nearest = i, min(nearest, gram[i, i])
            n += 1
    if not n or nearest < 1e-30:
        return np.sqrt(nearest)
    system, blend = np.empty((n, n)), np.ones(n)
    for i in range(n):
        for j in range(i + 1):
            system[i, j] = gram[members[i], members[j]] / nearest
        system[i, i] = system[i, i] * (1 + 1e-5) + HULL_RIDGE
    _solve(system, blend)
    total = squares = 0.0
    for weight in blend:
        total, squares = total + weight, squares + weight * weight
    # At the optimum, the penalised squared distance is 1 / total.
    return np.sqrt(nearest * max(1 / total - HULL_RIDGE * squares / total**2, 0))


@compiled
def judge(
    points: np.ndarray,
    near: np.ndarray,
    ids: np.ndarray,
    classes: np.ndarray,
    doubted: np.ndarray,
    claim: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh each query (m, D) against its neighbours (m, K, D), with `ids` and `classes` (m, K).

    Gives the label with most votes (m,), or `claim` if that is a label; UNLABELLED if no neighbour
    has one. And (m, 4): the distance to that label's hull, its lead over the next class, the lead
    of the negatives over it, and the distance to the hull of the unlabelled neighbours.
    """
    best = np.full(len(points), UNLABELLED, np.int64)
    evidence = np.empty((len(points), 4))
    offsets = np.empty((NEIGHBOURS, near.shape[2]), f32)
    present, ridges = np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS)
    for row in range(len(points)):
        n = 0
        for i in range(near.shape[1]):
            if classes[row, i] != ABSENT and n < NEIGHBOURS:
                present[n] = classes[row, i]
                ridges[n] = DOUBTED_RIDGE if _among(ids[row, i], doubted) else VOTE_RIDGE
                for axis in range(near.shape[2]):
                    offsets[n, axis] = near[row, i, axis] - points[row, axis]
                n += 1
        gram = np.empty((n, n))
        for i in range(n):
            for j in range(i + 1):
                gram[i, j] = _dot(offsets[i], offsets[j])
        votes, totals = _votes(gram, ridges), np.zeros(n)
        for i in range(n):
            for j in range(n):
                totals[i] += votes[j] if present[j] == present[i] else 0.0
        most, rival, negative = -np.inf, 0.0, -np.inf
        for i in range(n):
            eligible = present[i] == claim if claim > NEGATIVE else present[i] > NEGATIVE
            if eligible and totals[i] > most:
                best[row], most = present[i], totals[i]
        for i in range(n):
            if present[i] >= NEGATIVE and present[i] != best[row]:
                rival = max(rival, totals[i])
            if present[i] == NEGATIVE:
                negative = totals[i]
        rest = 0.0 if best[row] == UNLABELLED else most
        for i in range(n):
            if present[i] == UNLABELLED:
                rest = max(rest, totals[i])
        found = best[row] != UNLABELLED
        evidence[row, 0] = _hull_distance(gram, present[:n], best[row]) if found else np.inf
        evidence[row, 1] = most - rival if found else -1.0
        evidence[row, 2] = negative - rest
        evidence[row, 3] = _hull_distance(gram, present[:n], np.int64(UNLABELLED))
    return best, evidence


@compiled
def leaders(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """For each point (n, D), the earliest leader within its radius; else it leads, itself.

    Unlike linking all close pairs, this does not chain a slow video into one group.
    """
    leader, heads, count = np.arange(len(points)), np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        for head in heads[:count]:
            gap = f32(0)
            for axis in range(points.shape[1]):
                gap += (points[i, axis] - points[head, axis]) ** 2
            if gap <= radii[i] ** 2:
                leader[i] = head
                break
        else:
            heads[count] = i
            count += 1
    return leader
