"""A collection's settings. config/foveal.toml explains each."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0, le=1e15)]


class CollectionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    features: Annotated[str, Meta(pattern=r"^(auto|pixels|vectors|hf:.+)$")] = "auto"
    tolerance: bool = False
    accept: Annotated[float, Meta(gt=0, le=1)] | None = None
    circular: dict[str, Positive] = {}

    patterns: bool = False
    ray: str | None = None

    folder: str | None = None
    watch: bool = True
    rescan: Annotated[float, Meta(ge=0.1, le=1e7)] | None = None
    ignore: tuple[str, ...] = ()

    ratio: Annotated[float, Meta(ge=1.05, le=10)] | None = None
    scale: Positive | None = None
    search: Literal["margin", "published"] | None = None
    paths: Annotated[int, Meta(ge=1, le=1000)] | None = None
    budget: Annotated[int, Meta(ge=1, le=10_000_000)] | None = None

    def __post_init__(self) -> None:
        if self.ray and not self.patterns:
            raise ValueError("`ray` spreads the pattern index, so it needs `patterns`")
        if self.features == "vectors" and (self.patterns or self.folder or self.tolerance):
            raise ValueError("`vectors` are not images: they take no folder, patterns or tolerance")

    def chosen(self, *names: str) -> dict[str, Any]:
        """Those of the named settings that are set. The others keep their algorithm's default."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}
