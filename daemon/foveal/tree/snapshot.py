"""A tree as plain named arrays, and back.

Kernels do not check their indexes, so `unpack` checks every one that the arrays supply.
"""

from collections.abc import Mapping

import numpy as np

from foveal.tree.layout import NODE, NONE, RANK, Samples, Sketch, empty_samples, width_of
from foveal.tree.settings import MOST_DISCRIMINANTS, TreeSettings

VERSION = 2
_INTEGER_FIELDS = (
    "id",
    "parent",
    "fork",
    "level",
    "child_level",
    "discriminants",
    "credit",
    "founding_cost",
)


def pack(
    sketch: Sketch,
    samples: Samples,
    dimension: int,
    settings: TreeSettings,
    scale: float,
    next_id: int,
) -> dict[str, np.ndarray]:
    # Written rows never change, so unless some are dead the bulk of the tree needs no copy.
    whole = len(sketch.rows) == 0 or sketch.rows[-1] == len(sketch.rows) - 1
    vectors = samples.vectors[slice(len(sketch.rows)) if whole else sketch.rows, :dimension]
    vectors.flags.writeable = False
    return {
        "made_under": _made_under(settings),
        "scale": np.array([scale]),
        "next_id": np.array([next_id]),
        "nodes": np.column_stack([sketch.nodes[name] for name in _INTEGER_FIELDS]),
        "centres": sketch.centres,
        "origins": sketch.origins,
        "projections": sketch.projections,
        "keys": samples.rows["key"][sketch.rows],
        "classes": samples.rows["label"][sketch.rows],
        "vectors": vectors,
        "leaves": sketch.leaves,
    }


def unpack(
    arrays: Mapping[str, np.ndarray], settings: TreeSettings
) -> tuple[int, Sketch, Samples, float, int]:
    """The dimension, sketch, samples (not yet indexed), scale and next node id."""
    try:
        if not np.array_equal(arrays["made_under"], _made_under(settings)):
            raise ValueError("the tree was saved under other settings, or by another release")
        count, dimension = arrays["vectors"].shape
        width = width_of(dimension)
        scale, next_id = float(arrays["scale"][0]), int(arrays["next_id"][0])
        nodes = np.zeros(len(arrays["nodes"]), NODE)
        for name, column in zip(_INTEGER_FIELDS, arrays["nodes"].T, strict=True):
            nodes[name] = column
        nodes["child_radius"] = scale * settings.ratio ** -nodes["child_level"].astype(float)
        sketch = Sketch(
            nodes,
            np.array(arrays["centres"], np.float32, order="C").reshape(len(nodes), RANK),
            np.array(arrays["origins"], np.float32, order="C").reshape(len(nodes), width),
            np.array(arrays["projections"], np.float32, order="C").reshape(-1, RANK, width),
            np.arange(count, dtype=np.int32),
            np.array(arrays["leaves"], np.int32).reshape(count),
        )
        samples = empty_samples(2 * count, width)
        samples.written[0] = count
        samples.vectors[:count, :dimension] = arrays["vectors"]
        rows = samples.rows[:count]
        rows["key"], rows["label"], rows["alive"] = arrays["keys"], arrays["classes"], True
        sound = _is_sound(sketch, next_id) and np.isfinite(arrays["vectors"].sum() + scale)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"the saved tree is incomplete: {error}") from error
    if not sound or len(np.unique(rows["key"])) != count:
        raise ValueError("the saved tree is damaged")
    return dimension, sketch, samples, scale, next_id


def _made_under(settings: TreeSettings) -> np.ndarray:
    """The settings that shape a tree. Those of the search may change freely."""
    shaping = settings.ratio, settings.scale or 0, settings.leaf_size, settings.discriminants
    return np.array([VERSION, *shaping], np.float64)


def _is_sound(sketch: Sketch, next_id: int) -> bool:
    nodes = sketch.nodes
    parents, forks = nodes["parent"][1:], np.flatnonzero(nodes["fork"] != NONE)
    return bool(
        nodes["level"][0] == 0
        and np.all((parents >= 0) & (parents <= np.arange(len(parents))))
        and np.all(nodes["level"][1:] > nodes["level"][parents])
        and np.array_equal(np.unique(parents), forks)
        and np.array_equal(nodes["fork"][forks], np.arange(len(sketch.projections)))
        and np.all((nodes["id"] >= 0) & (nodes["id"] < next_id))
        and len(np.unique(nodes["id"])) == len(nodes)
        and np.all((nodes["discriminants"] >= 0) & (nodes["discriminants"] <= MOST_DISCRIMINANTS))
        and np.all(sketch.leaves >= 0)
        and np.all(nodes["fork"][sketch.leaves] == NONE)
        and all(np.isfinite(a).all() for a in (sketch.centres, sketch.origins, sketch.projections))
    )
