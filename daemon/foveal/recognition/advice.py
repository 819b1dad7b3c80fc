"""What to try next, given an evaluation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from foveal.images.features import Features
from foveal.recognition.roster import UNKNOWN_LABEL
from foveal_client.results import Evaluation

POOR = 0.9
FEW = 20
"""A label with fewer samples gains much from more."""
LEAKY = 0.25
MOST_NAMED = 5

_BETTER_FEATURES = {
    "pixels": "`pixels` features suffer from any change of light or pose: try `--features auto`.",
    "auto": "If these are ordinary photographs, with varied backgrounds and viewpoints, install "
    "the `deep` extra and try `--features hf:facebook/dinov2-small`.",
}


def advise(
    report: Evaluation,
    labels: Mapping[int, str],
    untestable: Sequence[str],
    uniform: Sequence[str],
    features: Features,
) -> Iterator[str]:
    """Sentences, the most useful first.

    `untestable` labels had nothing to be tested against, and `uniform` ones only their like.
    """
    sizes = Counter(label for label in labels.values() if label != UNKNOWN_LABEL)
    if len(sizes) < 2:
        yield (
            f"Accuracy takes at least two labels, and there is {'one' if sizes else 'none'}. "
            "A file's label is the name of its folder; `learn` and `relabel` give labels too."
        )
        return
    if report.samples and report.accuracy < POOR:
        yield from _remedies(report, sizes, features)
    if untestable:
        yield f"Too few samples to test: {_listed(untestable)}. Add another picture of each."
    if uniform:
        yield (
            f"Nearly all samples are near-identical in: {_listed(uniform)}. "
            "Their accuracy says little about other views."
        )
    if conflicts := [
        f"{copy.original} and {copy.id}"
        for copy in report.duplicates
        if len({labels.get(copy.id), labels.get(copy.original)} - {None}) > 1
    ]:
        yield f"The same picture has two labels in samples {_listed(conflicts)}. Keep one of each."


def on_strangers(named: float, features: Features) -> Iterator[str]:
    """`named` is the share of samples that were named in trials without their own label."""
    if named > LEAKY:
        yield (
            f"Strangers are poorly refused: with a label left out, {named:.0%} of its pictures "
            "were given another. Go by `confidence`, lower `accept`, or learn lookalikes as "
            f"`_unknown`. {_BETTER_FEATURES.get(features.key.partition('-')[0], '')}"
        ).rstrip()


def _remedies(report: Evaluation, sizes: Counter[str], features: Features) -> Iterator[str]:
    kind = features.key.partition("-")[0]
    if kind in _BETTER_FEATURES:
        yield _BETTER_FEATURES[kind]
    if kind in _BETTER_FEATURES and not features.tolerance:
        yield "If things are not framed alike, crop them (`box=`) or try `--tolerance`."
    missed: Counter[str] = Counter()
    pairs: Counter[tuple[str, ...]] = Counter()
    for cell in report.confusions:
        missed[cell.label] += cell.count
        pairs[tuple(sorted((cell.label, cell.predicted)))] += cell.count
    [((one, other), count)] = pairs.most_common(1)
    if len(sizes) > 2 and count > missed.total() / 2:
        yield f"Most errors are between {one} and {other}. If they are one thing, merge the labels."
    scarce = [label for label, _ in missed.most_common() if sizes[label] < FEW]
    weakest = sorted(missed, key=lambda label: -missed[label] / sizes[label])
    yield f"More varied samples would help most for {_listed(scarce or weakest[:3])}."
    if report.suspects:
        yield "Check the possibly mislabelled samples: a wrong label also misleads its neighbours."


def _listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + rest
