"""Contact sheets: results as rows of captioned pictures."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image, ImageDraw, PngImagePlugin

from foveal import images
from foveal.cli.drawing import FAINT, INK, MARK, PAPER, WELL, fitted, font
from foveal.cli.inputs import load
from foveal.cli.options import SHEET_MARK
from foveal.cli.output import remark
from foveal.cli.progress import progress
from foveal_client import BadRequest, Client, NotFound, Offline
from foveal_client.results import Answer, Box, Detection, Hit, Hits, Sample
from foveal_client.routes import Frame

SIDE = 192
GAP = 12
LINE = 17
MOST_TILES = 600
ROUTE_TILES = 96
FETCHERS = 4
SCENE_SIDE = 1600

Item = TypeVar("Item")


@dataclass
class Tile:
    picture: Callable[[], Image.Image]
    title: str
    notes: Sequence[str] = ()


def save(sheet: Image.Image, file: Path) -> None:
    """Write it with the mark that lets a later sheet replace it. Each format takes its options."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", SHEET_MARK)
    sheet.save(file, pnginfo=text, compress_level=3, comment=SHEET_MARK, quality=90)


def answers_sheet(
    client: Client, answers: Sequence[tuple[str, Answer]], box: Box | None
) -> Image.Image:
    """A row for each image: itself, then its nearest samples."""
    columns = min(1 + max(len(answer.matches) for _, answer in answers), 21)
    rows = []
    for name, answer in _first(answers, MOST_TILES // columns):
        notes = [f"confidence {answer.confidence:.2f}", name]
        title = answer.label or ("known" if answer.known else "unknown")
        row = [Tile(_given(name, box), f"answer: {title}", notes)]
        for match in answer.matches[: columns - 1]:
            notes = [f"distance {match.distance:.4g}", match.path or f"sample {match.id}"]
            row.append(Tile(_stored(client, match.id), match.label or "", notes))
        rows.append(row)
    return _laid_out(rows)


def hits_sheet(client: Client, source: str | int, box: Box | None, hits: Hits) -> Image.Image:
    """The pattern, then each hit outlined in its image and enlarged beside it."""
    if isinstance(source, str):
        pattern = Tile(_given(source, box), "pattern", [source])
    else:
        pattern = Tile(_stored(client, source, box), "pattern", [f"sample {source}"])
    tiles = []
    for rank, hit in enumerate(_first(hits, MOST_TILES // 2), 1):
        whole = partial(_outlined, client, hit)
        place = [f"at {hit.x}, {hit.y}", f"{hit.width} x {hit.height}, scale {hit.scale:g}"]
        tiles += [
            Tile(whole, f"{rank}. {hit.label or ''}", [hit.path or f"sample {hit.id}"]),
            Tile(_stored(client, hit.id, hit.box), f"distance {hit.distance:.5g}", place),
        ]
    return _laid_out([[pattern], *_in_rows(tiles, 6)])


def samples_sheet(client: Client, samples: Sequence[Sample]) -> Image.Image:
    tiles = [
        Tile(_stored(client, s.id), s.label or "", [f"sample {s.id}", s.path or ""])
        for s in _first(samples, MOST_TILES)
    ]
    return _laid_out(_in_rows(tiles, 8))


def route_sheet(client: Client, name: str, frames: Sequence[Frame]) -> Image.Image:
    """Frames at even steps along the route."""

    def tile(frame: Frame) -> Tile:
        return Tile(
            lambda: _fit(client.route_image(name, frame.index, longest=SIDE), SIDE),
            f"frame {frame.index}",
            [f"{value} {number:.4g}" for value, number in frame.values.items()][:2],
        )

    step = len(frames) // ROUTE_TILES + 1
    return _laid_out(_in_rows([tile(frame) for frame in frames[::step]], 8))


def scene_sheet(name: str, found: Sequence[Detection]) -> Image.Image:
    """The scene, with what was found in it outlined and named."""
    picture = _decoded(load(name))
    scene = _fit(picture.encoded(picture.depth, SCENE_SIDE), min(SCENE_SIDE, 3 * picture.width))
    zoom = scene.width / picture.width
    draw = ImageDraw.Draw(scene)
    for thing in found:
        _outline(scene, (thing.x, thing.y, thing.width, thing.height), zoom)
        text = f"{fitted(thing.label, 14, 200)} {thing.confidence:.2f}"
        x, y = thing.x * zoom, thing.y * zoom
        draw.rectangle((x, y, x + font(14).getlength(text) + 8, y + 20), MARK)
        draw.text((x + 4, y + 2), text, PAPER, font(14))
    return scene


def _first(items: Sequence[Item], most: int) -> Sequence[Item]:
    if len(items) > most:
        remark(f"The sheet shows the first {most} of {len(items):,}.")
    return items[:most]


def _decoded(image: Any) -> images.Picture:
    if isinstance(image, Path):
        image = image.read_bytes()
    return images.decode(image) if isinstance(image, bytes) else images.from_array(image)


def _given(name: str, box: Box | None) -> Callable[[], Image.Image]:
    """The user's image as the daemon saw it."""
    image = load(name)

    def draw() -> Image.Image:
        picture = _decoded(image)
        return _fit((picture.crop(box) if box else picture).encoded(picture.depth, SIDE), SIDE)

    return draw


def _stored(client: Client, id: int, box: Box | None = None) -> Callable[[], Image.Image]:
    return lambda: _fit(client.image(id, box=box, longest=SIDE), SIDE)


def _outlined(client: Client, hit: Hit) -> Image.Image:
    whole = _stored(client, hit.id)()
    _outline(whole, hit.box, whole.width / client.sample(hit.id).width)
    return whole


def _pictures(tiles: Sequence[Tile]) -> list[Image.Image | None]:
    """None for a vector, and for a sample that was forgotten meanwhile or whose file is away."""

    def fetch(tile: Tile) -> Image.Image | None:
        with suppress(BadRequest, NotFound, Offline):
            return tile.picture()
        return None

    pictures = []
    with progress("Drawing") as report, ThreadPoolExecutor(FETCHERS) as pool:
        for picture in pool.map(fetch, tiles):
            pictures.append(picture)
            report(len(pictures), len(tiles))
    return pictures


def _fit(encoded: bytes, side: int) -> Image.Image:
    """A thumbnail enlarged to `side`, with its pixels left sharp."""
    picture = Image.open(io.BytesIO(encoded)).convert("RGB")
    zoom = side / max(picture.size)
    size = max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom))
    return picture.resize(size, Image.Resampling.NEAREST if zoom >= 3 else Image.Resampling.BICUBIC)


def _outline(picture: Image.Image, box: Box, zoom: float) -> None:
    x, y, width, height = (zoom * number for number in box)
    corners = (x - 1, y - 1, x + width, y + height)
    ImageDraw.Draw(picture).rectangle(corners, outline=MARK, width=2)


def _in_rows(tiles: list[Tile], columns: int) -> list[list[Tile]]:
    return [tiles[start : start + columns] for start in range(0, len(tiles), columns)]


def _laid_out(rows: list[list[Tile]]) -> Image.Image:
    across, down = SIDE + GAP, SIDE + 4 + 3 * LINE + GAP
    columns = max(map(len, rows), default=1)
    sheet = Image.new("RGB", (GAP + columns * across, GAP + len(rows) * down), PAPER)
    draw = ImageDraw.Draw(sheet)
    pictures = iter(_pictures([tile for row in rows for tile in row]))
    for r, row in enumerate(rows):
        for c, tile in enumerate(row):
            x, y = GAP + c * across, GAP + r * down
            draw.rectangle((x, y, x + SIDE - 1, y + SIDE - 1), WELL)
            if picture := next(pictures):
                width, height = picture.size
                sheet.paste(picture, (x + (SIDE - width) // 2, y + (SIDE - height) // 2))
            for line, text in enumerate([tile.title, *tile.notes]):
                size, colour = (12, FAINT) if line else (14, INK)
                place = x, y + SIDE + 4 + line * LINE
                draw.text(place, fitted(text, size, SIDE), colour, font(size))
    return sheet
