"""Which node serves which segment."""

from collections.abc import Mapping


def place(
    sizes: Mapping[str, int], cores: Mapping[str, int], before: Mapping[str, str]
) -> dict[str, str]:
    """A node for each segment: equal bytes for each core, with few moves from `before`."""
    if not cores:
        return {}
    homes = {name: node for name, node in before.items() if name in sizes and node in cores}
    loads = dict.fromkeys(cores, 0)
    for name, node in homes.items():
        loads[node] += sizes[name]

    def load(node: str, more: int = 0) -> float:
        return (loads[node] + more) / cores[node]

    def give(name: str) -> None:
        homes[name] = node = min(cores, key=lambda node: load(node, sizes[name]))
        loads[node] += sizes[name]

    # Images that arrive together are often alike, and so slow for the same patterns. Dealing in
    # order of arrival spreads them, as does moving by the random end of the names.
    for name in sorted(sizes.keys() - homes.keys()):
        give(name)
    while True:
        fullest = max(cores, key=load)
        movable = [
            name
            for name, home in homes.items()
            if home == fullest and any(load(node, sizes[name]) < load(fullest) for node in cores)
        ]
        if not movable:
            return homes
        name = min(movable, key=lambda name: name[::-1])
        loads[fullest] -= sizes[name]
        give(name)
