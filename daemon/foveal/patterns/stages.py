"""The stages. Each lists the tiles of one job that its bound cannot rule out."""

from foveal.compiling import kernel
from foveal.patterns import cones, intervals, simd
from foveal.patterns.layout import CELL_BYTES, PHASE_LANES, RUN, Desk, Plan, Record, Records
from foveal.patterns.pyramid import WIDTH, Integers
from foveal.patterns.simd import inline

RANKING, FIRST = 0, 1
_READ_AHEAD = 4096
"""Bytes. The next image's plane follows this one's, so this also fetches its beginning."""
_CORNERS = 0b0101_0000_0101
"""The first lane of each quarter of a cell."""


@inline
def on_grid(position: int, stride: int) -> int:
    """The first multiple of the stride from `position` on."""
    if stride & stride - 1:
        return (position + stride - 1) // stride * stride
    return position + stride - 1 & -stride


@inline
def _has_window(plan: Plan, image: Integers, job: Record, y: int, x: int, side: int) -> bool:
    in_rows = on_grid(y, plan.stride) < min(y + side, job.bottom)
    return in_rows & (on_grid(x, plan.stride) < min(x + side, image[WIDTH] - plan.width + 1))


@inline
def _cell(image: Integers, stage: Record, y: int, x: int) -> tuple[int, int]:
    """Where, within a plane, the blocks under a window begin; and the plane's bytes a row."""
    pitch = (image[WIDTH] >> stage.bits) * CELL_BYTES
    row, column = (y >> stage.bits) + stage.skip, (x >> stage.bits) + stage.skip
    return row * pitch + column * CELL_BYTES, pitch


@kernel(_nrt=False)
def apex(plan: Plan, image: Integers, job: Record, index: int, cutoff: float, desk: Desk) -> int:
    """Lists the cells that stay, or when ranking notes the best in the job. Returns their number.

    The plane is taken as one long row, so a run may hold cells that would stick out at the right.
    """
    stage, kept = plan.stages[index], desk.tiles[0]
    probes = plan.probes[stage.template : stage.template + stage.rows * stage.columns]
    offset, pitch = _cell(image, stage, job.top, 0)
    low, high = image[stage.low] + offset, image[stage.high] + offset
    rows = (job.bottom - 1 - job.top >> stage.bits) + 1
    columns = (image[WIDTH] - plan.width >> stage.bits) + 1
    across = max(pitch // CELL_BYTES, columns)  # `columns` only if the pattern covers no block
    cells = (rows - 1) * across + columns
    cone = plan.cones[stage.cones]
    gate, (slope, allowance) = intervals.gate(stage, cutoff), cones.gate(stage, cone, cutoff)
    places = _modulo(simd.counting(0, RUN), across)
    ahead = stage.rows * pitch + _READ_AHEAD
    start, count, row, compared = -RUN, 0, 0, 0
    while True:
        start += RUN
        if not plan.correlate:
            start, blocks = intervals.first_hope(
                probes, low, high, pitch, gate, start, cells, ahead
            )
            compared += blocks
        if start >= cells:
            break
        while (row + 1) * across <= start:
            row += 1
        here = places + (start - row * across)
        alive = (simd.least(here, here - across) < columns) & (1 << min(cells - start, RUN)) - 1
        at, blocks = start * CELL_BYTES, len(probes)
        intervals.read_ahead(low + at + ahead)
        intervals.read_ahead(high + at + ahead)
        if not alive:
            continue
        if plan.correlate:
            staying, scores, lengths = cones.run(stage, probes, low + at, pitch, slope, allowance)
            alive &= staying
        else:
            alive, gaps, blocks = intervals.run(probes, low + at, high + at, pitch, gate, alive)
            scores = lengths = simd.doubles(gaps)
        compared += blocks
        while alive:
            lane = simd.lowest_bit(alive)
            alive &= alive - 1
            while (row + 1) * across <= start + lane:
                row += 1
            y, x = job.top + (row << stage.bits), start + lane - row * across << stage.bits
            if index != RANKING:
                tile = kept[count]
                tile.y, tile.x, tile.number = y, x, simd.lane(lengths, lane)
                count += _has_window(plan, image, job, y, x, stage.block)
                continue
            score = simd.lane(scores, lane)
            if plan.correlate:
                error = cones.error(cone, score, simd.lane(lengths, lane))
            else:
                error = score * intervals.unit(stage)
            if error < cutoff:
                cutoff, job.guess, job.y, job.x = error, error, y, x
                gate = intervals.gate(stage, cutoff)
                slope, allowance = cones.gate(stage, cone, cutoff)
                if not plan.correlate:
                    alive &= scores < gate
    _count(desk.work[index], rows * columns, RUN * compared)
    return count


@inline
def _modulo(lanes: simd.Vector, divisor: int) -> simd.Vector:
    """Of lanes below RUN."""
    for bits in range(4, -1, -1):
        lanes = simd.least(lanes, lanes - (divisor << bits))
    return lanes


@kernel(_nrt=False)
def by_rows(
    plan: Plan,
    image: Integers,
    job: Record,
    index: int,
    cutoff: float,
    tiles: Records,
    kept: Records,
    desk: Desk,
) -> int:
    """Takes cells of the level above, and bounds their quarters."""
    stage = plan.stages[index]
    block, gate = stage.block, intervals.gate(stage, cutoff)
    _prefetch(image, stage, tiles, 2 * block)
    count = bounded = compared = 0
    for tile in tiles:
        for quarter in range(4):
            y, x = tile.y + (quarter >> 1) * block, tile.x + (quarter & 1) * block
            if _has_window(plan, image, job, y, x, block):
                offset, pitch = _cell(image, stage, y, x)
                low, high = image[stage.low] + offset, image[stage.high] + offset
                stays, blocks = intervals.rows(stage, low, high, pitch, gate)
                kept[count].y, kept[count].x = y, x
                count, bounded, compared = count + stays, bounded + 1, compared + blocks
    _count(desk.work[index], bounded, compared)
    return count


@kernel(_nrt=False)
def by_phases(
    plan: Plan,
    image: Integers,
    job: Record,
    index: int,
    cutoff: float,
    tiles: Records,
    kept: Records,
    desk: Desk,
) -> int:
    """Takes cells. Keeps the quarters of them in which any tile stays, or at last the windows."""
    stage = plan.stages[index]
    gate, gates = intervals.gate(stage, cutoff), desk.gates
    if plan.correlate:
        for lane in range(PHASE_LANES):
            cone = plan.cones[stage.cones + lane]
            gates[lane], gates[PHASE_LANES + lane] = cones.gate(stage, cone, cutoff)
    count = compared = 0
    measured = plan.stages[index - 1].block == stage.block
    if not plan.correlate:
        _prefetch(image, stage, tiles, stage.block)
    for tile in tiles:
        offset, pitch = _cell(image, stage, tile.y, tile.x)
        cells, blocks = image[stage.low] + offset, stage.rows * stage.columns
        if plan.correlate:
            length = tile.number if measured else cones.squared_length(stage, cells, pitch)
            alive = cones.phases(stage, cells, pitch, length, simd.address_of(gates))
        else:
            alive, blocks = intervals.phases(stage, cells, pitch, gate)
        compared += blocks
        if stage.tile > 1:
            alive |= alive >> 1
            alive = (alive | alive >> 4) & _CORNERS
        while alive:
            lane = simd.lowest_bit(alive)
            alive &= alive - 1
            y, x = tile.y + (lane >> 2 << stage.bits - 2), tile.x + ((lane & 3) << stage.bits - 2)
            kept[count].y, kept[count].x = y, x
            count += _has_window(plan, image, job, y, x, stage.tile)
    _count(desk.work[index], PHASE_LANES * len(tiles), PHASE_LANES * compared)
    return count


@inline
def _prefetch(image: Integers, stage: Record, tiles: Records, side: int) -> None:
    """Asks for the cells under all the tiles at once: whole rows, if the tiles are many."""
    top, bottom = 2**31, 0
    for tile in tiles:
        top, bottom = min(top, tile.y), max(bottom, tile.y)
    start, pitch = _cell(image, stage, top, 0)
    end = _cell(image, stage, bottom + side - 1, 0)[0] + stage.rows * pitch
    if end - start < 64 * len(tiles) * (stage.rows + 1) * stage.columns // 8 + 256:
        for at in range(start, end, 64):
            simd.prefetch(image[stage.low] + at)
            simd.prefetch(image[stage.high] + at)
    else:
        for tile in tiles:
            at = _cell(image, stage, tile.y, tile.x)[0]
            for _ in range(min(stage.rows + 1, 17)):
                simd.prefetch(image[stage.low] + at + 8)
                simd.prefetch(image[stage.high] + at + 8)
                at += pitch


@inline
def _count(work: Record, windows: int, comparisons: int) -> None:
    work.windows += windows
    work.comparisons += comparisons
