"""What commands print: results on standard output, remarks on standard error."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click


def printable(text: object) -> str:
    """Text that cannot steer a terminal: controls and undecodable bytes become escapes."""
    text = str(text)
    return text if text.isprintable() else "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # how Python keeps a byte that is not UTF-8
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character if character.isprintable() else ascii(character)[1:-1]


def say(text: str, **style: Any) -> None:
    """A line of the result."""
    click.secho(printable(text), **style)


def remark(text: str) -> None:
    """A line that is for the reader, and not part of the result."""
    click.secho(printable(text), err=True, fg="yellow")


def print_json(result: Any) -> None:
    """One JSON document. Dataclasses become objects."""
    click.echo(json.dumps(result, default=as_dict))


def as_dict(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, a line for each row and nothing cut off, so that grep and cut work.

    A heading that starts with ">" aligns its column to the right. An empty column is left out.
    """
    columns = []
    for heading, cells in zip(headings, zip(*rows, strict=True), strict=False):
        texts = ["" if cell is None else printable(cell) for cell in cells]
        if any(texts):
            pad = str.rjust if heading.startswith(">") else str.ljust
            columns.append(_padded([heading.removeprefix(">"), *texts], pad))
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if lines:
        click.secho(lines[0], bold=True)
        click.echo("\n".join(lines[1:]))


def _padded(texts: list[str], pad: Callable[[str, int], str]) -> list[str]:
    from rich.cells import cell_len

    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    widest = max(widths)
    return [
        pad(text, widest + len(text) - width) for text, width in zip(texts, widths, strict=True)
    ]


def print_facts(facts: Mapping[str, object]) -> None:
    """A name and a value on each line. None is left out."""
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            click.echo(f"{click.style(f'{name:{width}}', bold=True)}  {printable(value)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def decimals(numbers: Sequence[float]) -> list[str]:
    """A column of numbers with their points aligned, the largest to four figures."""
    largest = max(map(abs, numbers), default=0)
    places = max(0, 3 - math.floor(math.log10(largest))) if 0 < largest < math.inf else 0
    return [f"{number:.{places}f}" for number in numbers]


def listed_values(values: Mapping[str, float]) -> str:
    return " ".join(f"{name}={value:.4g}" for name, value in values.items())
