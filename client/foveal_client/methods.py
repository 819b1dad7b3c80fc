"""The methods of `Client`, `AsyncClient` and `foveal.open`. docs/client.md describes them."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, TypeVar

from foveal_client.attachments import Image
from foveal_client.errors import BadRequest
from foveal_client.notebook import Illustrated
from foveal_client.protocol import Attachment
from foveal_client.results import (
    Answer,
    Box,
    Cost,
    Detection,
    Evaluation,
    Hit,
    Hits,
    NodeView,
    Page,
    Sample,
    Skipped,
    Status,
    Tree,
    Verification,
    build,
)
from foveal_client.routes import RouteMethods

Shown = TypeVar("Shown", bound=Illustrated)


class Methods(RouteMethods):
    def learn(
        self,
        image: Image,
        label: str | None = None,
        *,
        values: Mapping[str, float] | None = None,
        box: Box | None = None,
        only_if_wrong: bool = False,
        timeout: float | None = None,
    ) -> int | None:
        """Store an image durably and return its id; None if `only_if_wrong` passed it over."""
        sample = {"image": self._attach(image, box), "label": label, "values": values}
        args = {"samples": [sample], "only_if_wrong": only_if_wrong}
        return self._call("learn", args, timeout, write=True)[0]

    def learn_many(
        self,
        images: Iterable[Image],
        labels: Iterable[str | None] | None = None,
        *,
        values: Iterable[Mapping[str, float] | None] | None = None,
        keys: Iterable[str | None] | None = None,
        only_if_wrong: bool = False,
        timeout: float | None = None,
    ) -> list[int | None]:
        """Learn any number of images. One whose key a sample already has gives that sample's id."""

        def send(samples: list[dict[str, Any]], allowed: float) -> list[int | None]:
            args = {"samples": samples, "only_if_wrong": only_if_wrong}
            return self._call("learn", args, allowed, write=True)

        columns = {"label": labels, "values": values, "key": keys}
        return self._send_rows(images, columns, send, timeout)

    def relabel(
        self, ids: int | Iterable[int], label: str | None, *, timeout: float | None = None
    ) -> None:
        """Give one sample or several another label, or none."""
        self._call("relabel", {"ids": _listed(ids), "label": label}, timeout, write=True)

    def forget(self, ids: int | Iterable[int], *, timeout: float | None = None) -> None:
        """Remove one sample or several."""
        self._call("forget", {"ids": _listed(ids)}, timeout, write=True)

    def forget_label(self, label: str, *, timeout: float | None = 60) -> int:
        """Remove every sample of a label, and return how many there were."""
        return self._call("forget_label", {"label": label}, timeout, write=True)

    def sync(self, *, confirm_removals: bool = False, timeout: float | None = 600) -> None:
        """Rescan the folder and wait until the collection and its indexes have caught up."""
        self._call("sync", {"confirm_removals": confirm_removals}, timeout)

    def recognize(
        self, image: Image, k: int = 5, *, box: Box | None = None, timeout: float | None = None
    ) -> Answer:
        """What is this image? The answer lists its `k` nearest samples."""
        return self._recognize([self._attach(image, box)], k, timeout)[0]

    def recognize_many(
        self, images: Iterable[Image], k: int = 5, *, timeout: float | None = None
    ) -> list[Answer]:
        """An answer for each image."""
        return self._in_batches(
            images, lambda batch, _, allowed: self._recognize(batch, k, allowed), timeout
        )

    def _recognize(self, images: list[Attachment], k: int, timeout: float | None) -> list[Answer]:
        answers = self._call("recognize", {"images": images, "k": k}, timeout)
        return [self._illustrate(build(Answer, answer)) for answer in answers]

    def verify(
        self, image: Image, label: str, *, box: Box | None = None, timeout: float | None = None
    ) -> Verification:
        """Does the image show this label?"""
        args = {"image": self._attach(image, box), "label": label}
        return build(Verification, self._call("verify", args, timeout))

    def scan(
        self, scene: Image, sizes: Sequence[tuple[int, int]], *, timeout: float | None = 60
    ) -> list[Detection]:
        """The known things in a larger picture, looked for at each (height, width)."""
        args = {"image": self._attach(scene), "sizes": sizes}
        return build(list[Detection], self._call("scan", args, timeout))

    def find(
        self,
        pattern: Image | int,
        k: int | None = 10,
        *,
        box: Box | None = None,
        metric: str = "l2",
        stride: int = 1,
        scales: Sequence[float] = (1.0,),
        max_distance: float | None = None,
        per_image: int = 1,
        label: str | None = None,
        exclude_source: bool = False,
        cost: bool = False,
        timeout: float | None = 60,
    ) -> Hits:
        """Where does this pattern occur? It is an image or a sample's id, or a `box` of either."""
        args: dict[str, Any] = {
            "k": k,
            "metric": metric,
            "stride": stride,
            "scales": scales,
            "max_distance": max_distance,
            "per_image": per_image,
            "label": label,
            "exclude_source": exclude_source,
        }
        if hasattr(pattern, "__index__") and not isinstance(pattern, Sized):
            args |= {"sample": pattern, "box": box}
        else:
            args["image"] = self._attach(pattern, box)
        found = self._call("find", args, timeout)
        hits = Hits(build(list[Hit], found["hits"]))
        hits.truncated = found["truncated"]
        hits.cost = build(Cost, found["cost"]) if cost else None
        return self._illustrate(hits)

    def status(self, *, timeout: float | None = None) -> Status:
        return build(Status, self._call("status", {}, timeout))

    def skipped(self, *, timeout: float | None = None) -> list[Skipped]:
        """The folder's files that could not be learned, each with the cause and the remedy."""
        return build(list[Skipped], self._call("skipped", {}, timeout))

    def samples(
        self,
        label: str | None = None,
        *,
        unlabelled: bool = False,
        after: int = 0,
        offset: int = 0,
        limit: int = 100,
        timeout: float | None = None,
    ) -> Page:
        """A page of samples in order of id: all of them, a label's, or those without one."""
        args = {"label": label, "unlabelled": unlabelled, "limit": limit}
        args |= {"after": after, "offset": offset}
        return self._illustrate(build(Page, self._call("samples", args, timeout)))

    def sample(self, id: int, *, timeout: float | None = None) -> Sample:
        return build(Sample, self._call("sample", {"id": id}, timeout))

    def image(
        self,
        id: int,
        *,
        box: Box | None = None,
        longest: int | None = None,
        timeout: float | None = 60,
    ) -> bytes:
        """A sample's picture as a PNG. With `longest`, a thumbnail, which may be a JPEG."""
        return self._call("image", {"id": id, "box": box, "longest": longest}, timeout)

    def tree(self, *, timeout: float | None = None) -> Tree:
        """The recognition tree's nodes, root first."""
        return build(Tree, self._call("tree", {}, timeout))

    def node(self, id: int, *, timeout: float | None = None) -> NodeView:
        """A node's samples in its own discriminant plane."""
        return build(NodeView, self._call("node", {"id": id}, timeout))

    def trace(
        self, image: Image, *, box: Box | None = None, timeout: float | None = None
    ) -> list[int]:
        """The ids of the nodes that an image descends through, root first."""
        return self._call("trace", {"image": self._attach(image, box)}, timeout)

    def evaluate(self, *, timeout: float | None = 600) -> Evaluation:
        """Cross-validate the collection's own labels."""
        return build(Evaluation, self._call("evaluate", {}, timeout))

    def collections(self, *, timeout: float | None = None) -> list[str]:
        return self._call("collections", {}, timeout)

    def create_collection(
        self,
        name: str,
        *,
        features: str = "auto",
        patterns: bool = False,
        tolerance: bool = False,
        accept: float | None = None,
        circular: Mapping[str, float] | None = None,
        timeout: float | None = 120,
    ) -> None:
        """Add a collection that clients feed. It outlives restarts."""
        settings = {"features": features, "patterns": patterns, "tolerance": tolerance}
        settings |= {"accept": accept, "circular": circular}
        chosen = {key: value for key, value in settings.items() if value is not None}
        self._call("create_collection", {"name": name, **chosen}, timeout, write=True)

    def drop_collection(self, name: str, *, timeout: float | None = 60) -> None:
        """Delete a collection that `create_collection` made, with all that it holds."""
        self._call("drop_collection", {"name": name}, timeout, write=True)

    def _illustrate(self, result: Shown) -> Shown:
        result._fetch = self.image
        return result


def _listed(ids: int | Iterable[int]) -> list[int]:
    if isinstance(ids, str | bytes):
        raise BadRequest(f"a sample's id is a number, not {ids!r:.60}")
    return list(ids) if isinstance(ids, Iterable) else [ids]
