"""Route following: where along a taught sequence of frames is the camera now?"""

from functools import cache

import numpy as np

from foveal.navigation.belief import Belief
from foveal.navigation.following import Location, locate
from foveal.navigation.route import Route
from foveal.navigation.view import LOOK_VERSION, View, look_at

__all__ = ["LOOK_VERSION", "Belief", "Location", "Route", "View", "locate", "look_at", "warm_up"]


@cache
def warm_up() -> None:
    """Compile the kernels, so that no robot waits for them."""
    look = look_at(np.eye(8, dtype=np.uint8) * 255)
    route = Route(look[None].copy(), None)
    locate(route, locate(route, Belief(), View(look, None))[1], View(look, None))
