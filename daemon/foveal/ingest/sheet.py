"""The text of labels.csv, however a person or a spreadsheet saved it."""

import csv
import difflib
import io
import math
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from foveal.store.records import clean_label
from foveal_client.errors import BadRequest

# Headings are compared by their letters alone.
FILE_HEADINGS = ("file", "filename", "filepath", "path", "image", "imagename", "imagepath")
LESSER_FILE_HEADINGS = ("imageid", "img", "name", "id")
"""In order of preference, for a sheet that has none of the others."""
LABEL_HEADINGS = ("label", "class")
_DELIMITERS = ",;\t|"
_TEXT = ("file", "label")
_TITLE_LINES = 50
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    label: str | None
    values: dict[str, float]


def key(name: str) -> str:
    """The one spelling of a path, for matching rows with files."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/").strip())


def parse(data: bytes) -> dict[str, Row]:
    """The rows by `key`. Raises BadRequest, naming the line and the remedy."""
    try:
        lines = io.StringIO(data.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadRequest(f'line {line} is not UTF-8; save the file as "CSV UTF-8"') from None
    if not any(line.strip() for line in lines):
        return {}
    start, delimiter, file_heading = _find_header(lines)
    (_, header), *body = _rows(lines, start, delimiter)
    body = [(line, cells) for line, cells in body if cells != header]
    columns = _column_names(header, file_heading)
    if "label" in columns:  # Without one, a column of words may be meant as the label.
        columns = [
            "" if name not in _TEXT and _holds_remarks(body, place) else name
            for place, name in enumerate(columns)
        ]
    table = [(line, _by_column(line, cells, columns)) for line, cells in body]
    numbers = [cell for _, row in table for name, cell in row.items() if name not in _TEXT]
    mark = _decimal_mark(numbers)

    rows: dict[str, Row] = {}
    for line, cells in table:
        try:
            name, label = cells.pop("file", ""), cells.pop("label", "")
            if not name:
                raise BadRequest("the file's name is missing; add it, or delete the line")
            values = {
                column: _number(cell, column, mark, delimiter)
                for column, cell in cells.items()
                if cell.lower() not in _NO_VALUE
            }
            row = Row(clean_label(label) if label else None, values)
            if rows.setdefault(key(name), row) != row:
                raise BadRequest(f"{name!r:.80} is on an earlier line too; keep one of them")
        except BadRequest as error:
            raise BadRequest(f"line {line}: {error}") from None
    return rows


def _find_header(lines: list[str]) -> tuple[int, str, str]:
    """The index of the line that names the columns, its delimiter, and the files' heading."""
    places: dict[str, tuple[int, str]] = {}
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:100_000].replace("\0", "")], delimiter=delimiter), [])
            names = [_letters(cell) for cell in cells if cell.strip()]
            for name in names if len(names) > 1 else []:
                if name in FILE_HEADINGS:
                    return index, delimiter, name
                places.setdefault(name, (index, delimiter))
    for heading in LESSER_FILE_HEADINGS:
        if heading in places:
            return *places[heading], heading
    for heading in places:
        if difflib.get_close_matches(heading, FILE_HEADINGS, cutoff=0.75):
            raise BadRequest(f"unknown column {heading!r:.80}; did you mean 'file'?")
    raise BadRequest(
        "no line names the columns; begin with one such as `file,label` or `file,steering`"
    )


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    line = start + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any("\n" in cell or "\r" in cell for cell in cells):
                raise csv.Error("a cell runs over several lines")
            if any(cells):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise BadRequest(f"line {line}: {error}; check its quotes") from None


def _heading(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).strip().strip('"').lower().split())


def _letters(cell: str) -> str:
    return re.sub("[ _-]", "", _heading(cell))


def _column_names(header: list[str], file_heading: str) -> list[str]:
    names: list[str] = []
    for heading in map(_heading, header):
        name = "file" if _letters(heading) in (file_heading, *FILE_HEADINGS) else heading
        name = "label" if heading in LABEL_HEADINGS else name
        if name and name in names:
            raise BadRequest(f"two columns give the {name!r:.80}; remove or rename one")
        if name != "label" and difflib.get_close_matches(name, ["label"], cutoff=0.8):
            raise BadRequest(f"unknown column {name!r}; did you mean 'label'? If not, rename it")
        names.append(name)
    while not names[-1]:  # A cell under these may be the decimals of the one before.
        names.pop()
    return names


def _holds_remarks(body: list[tuple[int, list[str]]], place: int) -> bool:
    """Whether no cell of a column so much as begins like a number."""
    cells = (cells[place] for _, cells in body if place < len(cells))
    return not any(re.match(r"\W*\d", cell) for cell in cells)


def _by_column(line: int, cells: list[str], columns: list[str]) -> dict[str, str]:
    if any(cells[len(columns) :]):
        raise BadRequest(
            f"line {line} has more cells than there are columns; put quotes round a name or a "
            "number that contains the separator"
        )
    # A column with no heading is a data frame's index, or a spreadsheet's margin.
    return {name: cell for name, cell in zip(columns, cells, strict=False) if name}


def _decimal_mark(numbers: list[str]) -> str | None:
    """The mark used by the first number that leaves no doubt."""
    for number in numbers:
        marks = re.findall("[.,]", number)
        if marks and not _THOUSANDS_OR_DECIMALS.fullmatch(number):
            repeated = marks.count(marks[-1]) > 1
            return {".": ",", ",": "."}[marks[-1]] if repeated else marks[-1]
    return None


def _number(cell: str, column: str, mark: str | None, delimiter: str) -> float:
    if mark is None:
        # Semicolons are what spreadsheets use where the comma marks decimals.
        mark = "," if delimiter == ";" else "."
        if _THOUSANDS_OR_DECIMALS.fullmatch(cell) and mark not in cell:
            raise BadRequest(
                f"{cell!r} could hold thousands or decimals; write it with no thousands "
                f"separator, and with {mark!r} before any decimals"
            )
    separators = "[ '\u2019\u00a0\u202f" + {".": ",", ",": "."}[mark] + "]"
    text = cell.replace("\u2212", "-")
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({separators}\d{{3}})+([{mark}]\d*)?", text):
        text = re.sub(separators, "", text)
    is_plain = re.fullmatch(rf"[+-]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?", text)
    if is_plain and math.isfinite(number := float(text.replace(mark, "."))):
        return number
    if re.search(r"\d", cell):
        raise BadRequest(
            f"{cell!r:.80} under {column!r:.80} is not a plain number; write it like -0{mark}25, "
            "with the same decimal mark throughout"
        )
    raise BadRequest(
        f"{cell!r:.80} under {column!r:.80} is not a number; correct or empty the cell. "
        "If the column holds words, did you mean 'label'?"
    )
