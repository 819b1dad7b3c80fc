"""Pixels to feature vectors."""

from foveal.images.features.base import Features
from foveal.images.features.kinds import AutoFeatures, PixelFeatures, VectorFeatures
from foveal_client.errors import BadRequest

__all__ = ["Features", "features_named"]


def features_named(name: str, tolerance: bool = False) -> Features:
    """The features that a collection's `features` and `tolerance` settings stand for."""
    if name == "auto":
        return AutoFeatures(tolerance)
    if name == "pixels":
        return PixelFeatures(tolerance)
    if name == "vectors":
        if tolerance:
            raise BadRequest("tolerance shifts and turns pictures; switch it off for vectors")
        return VectorFeatures()
    if name.startswith("hf:"):
        from foveal.images.features.encoder import EncoderFeatures  # imports torch

        return EncoderFeatures(name.removeprefix("hf:"), tolerance)
    raise BadRequest(f"no features named {name!r}; use auto, pixels, vectors or hf:NAME_OR_FOLDER")
