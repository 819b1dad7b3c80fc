"""Features from a pretrained image encoder, for ordinary photographs. Needs the `deep` extra."""

import importlib.util
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from foveal.images.features.base import Features
from foveal_client.errors import BadRequest

DETAILED_SIDE = 308
"""22 of DINOv2's patches. Against 224 pixels, it takes twice as long and errs a tenth less."""


class EncoderFeatures(Features):
    """The pooled output of a Hugging Face vision model, named on the hub or kept in a folder."""

    quick = False
    reach = 0.9
    copy = 0.15
    shrinkage = 3.0

    def __init__(self, source: str, tolerance: bool = False) -> None:
        if not source:
            raise BadRequest("hf: needs a model's name or folder, as in hf:facebook/dinov2-small")
        if not all(importlib.util.find_spec(name) for name in ("torch", "transformers")):
            raise BadRequest(
                "hf: features need PyTorch and transformers; "
                "in foveal's folder, run: pip install '.[deep]'"
            )
        try:
            try:  # so that a restart needs no network, and keeps the model that it had
                self._load(source, offline=True)
            except OSError:
                self._load(source, offline=False)
            self.describe(np.zeros((8, 8), np.uint8))
        except Exception as error:  # transformers raises a dozen unrelated kinds
            raise BadRequest(
                f"cannot use {source!r} as an image encoder. It must be the name or folder of a "
                f"vision model with safetensors weights and no code of its own. {error}"
            ) from error
        super().__init__(f"hf-1-{self._fingerprint()}", tolerance)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        import torch

        # The whole picture is squeezed in: the model's usual central crop would lose the sides.
        fovea = Image.fromarray(pixels).convert("RGB").resize(self._size, Image.Resampling.BICUBIC)
        inputs = self._processor(fovea, do_resize=False, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            output = self._model(pixel_values=inputs["pixel_values"])
        pooled = None if self._untrained else output.get("pooler_output")
        vector = (output.last_hidden_state[:, 0] if pooled is None else pooled).numpy().ravel()
        return vector / max(float(np.linalg.norm(vector)), 1e-30)

    def _load(self, source: str, offline: bool) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        # Pickled weights and a model's own code can both run anything, so neither is loaded.
        options = {"trust_remote_code": False, "local_files_only": offline}
        model, report = AutoModel.from_pretrained(
            source,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
        # Missing weights are filled at random. A classifier often lacks just the pooler, and then
        # its class token serves.
        self._untrained = set(report["missing_keys"])
        if lacking := sorted(name for name in self._untrained if "pooler" not in name):
            raise ValueError(f"Its files lack {len(lacking)} weights, such as {lacking[0]}.")
        self._model: Any = getattr(model, "vision_model", model).eval()  # CLIP has a text half
        self._processor = AutoImageProcessor.from_pretrained(source, **options)
        size = getattr(self._processor, "crop_size", None) or self._processor.size
        side = size.get("shortest_edge")
        self._size = size.get("width") or side, size.get("height") or side
        # DINOv2 was trained on pictures far larger than its processor makes.
        trained = getattr(self._model.config, "image_size", None)
        if isinstance(trained, int) and max(self._size) < DETAILED_SIDE <= trained:
            self._size = DETAILED_SIDE, DETAILED_SIDE

    def _fingerprint(self) -> str:
        """Names the weights, not their place: a model may be moved, or updated under its name."""
        digest = xxhash.xxh3_64()
        for name, weights in sorted(self._model.state_dict().items()):
            if not (self._untrained and "pooler" in name):
                digest.update(weights.numpy().tobytes())
        scaling = [getattr(self._processor, name, 0) for name in ("image_mean", "image_std")]
        digest.update(repr((self._size, [np.ravel(part).tolist() for part in scaling])).encode())
        return digest.hexdigest()
