"""The confusion matrix as a picture."""

from collections import Counter

from PIL import Image, ImageDraw

from foveal.cli.drawing import FAINT, INK, PAPER, WELL, fitted, font
from foveal_client.results import Evaluation

MOST_LABELS = 60
CELL = 32
NAMES = 150
TOP = 64
RIGHT, WRONG = (13, 122, 104), (214, 64, 24)


def confusion_matrix(report: Evaluation) -> Image.Image:
    """A row for each true label, and a column for what its samples were taken for."""
    totals: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for cell in report.matrix:
        totals[cell.label] += cell.count
        for label in (cell.label, cell.predicted):
            errors[label] += cell.count * (cell.label != cell.predicted)
    labels = sorted(label for label, _ in errors.most_common(MOST_LABELS))
    places = {label: place * CELL for place, label in enumerate(labels)}
    side = len(labels) * CELL
    sheet = Image.new("RGB", (max(NAMES + side + 16, 520), TOP + NAMES + side + 16), PAPER)
    draw = ImageDraw.Draw(sheet)

    title = f"Accuracy {report.accuracy:.1%} on {report.samples:,} samples"
    key = "Rows: the label. Columns: what it was taken for."
    if len(errors) > len(labels):
        key += f" These are the {len(labels)} most confused of {len(errors):,} labels."
    draw.text((16, 14), title if report.samples else "Nothing to evaluate yet", INK, font(18))
    draw.text((16, 40), key, FAINT, font(12))

    for label, place in places.items():
        name = Image.new("RGB", (NAMES, CELL), PAPER)
        text = fitted(label, 12, NAMES - 16)
        ImageDraw.Draw(name).text((NAMES - 8, CELL / 2), text, INK, font(12), "rm")
        sheet.paste(name, (0, TOP + NAMES + place))
        sheet.paste(name.transpose(Image.Transpose.ROTATE_270), (NAMES + place, TOP))

    counts = {(cell.label, cell.predicted): cell.count for cell in report.matrix}
    for label, row in places.items():
        for predicted, column in places.items():
            x, y = NAMES + column, TOP + NAMES + row
            square = (x, y, x + CELL - 2, y + CELL - 2)
            if count := counts.get((label, predicted)):
                strength = 0.15 + 0.85 * (count / totals[label]) ** 0.5
                hue = RIGHT if label == predicted else WRONG
                draw.rectangle(square, tuple(round(255 + strength * (c - 255)) for c in hue))
                text = str(count) if count < 10_000 else f"{count // 1000}k"
                middle = (x + CELL / 2 - 1, y + CELL / 2 - 1)
                draw.text(middle, text, PAPER if strength > 0.6 else INK, font(11), "mm")
            else:
                draw.rectangle(square, WELL)
    return sheet
