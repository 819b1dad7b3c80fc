"""Teaching, following and looking at routes."""

from typing import Annotated

from msgspec import Meta

from foveal.collection.originals import Original, measure
from foveal.images import Picture
from foveal.navigation import Belief, locate
from foveal.server.operations.arguments import Arguments, Id, Image, Name, Values, finite
from foveal.server.operations.browsing import MAX_PAGE
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import clean_label
from foveal.store.routes import FrameRecord
from foveal_client import routes as results
from foveal_client.errors import BadImage, BadRequest
from foveal_client.protocol import MAX_BATCH


class Named(Arguments):
    name: Name

    def __post_init__(self) -> None:
        if self.name.isspace():
            raise ValueError("a route's name cannot be blank")
        self.name = clean_label(self.name)


class Teach(Named):
    replace: bool = False


@operation(Lane.WRITE)
def teach(call: Call, args: Teach) -> results.RouteSummary:
    id = call.collection.routes.create(args.name, args.replace, call.token)
    return results.RouteSummary(id, args.name, 0)


class NewFrame(Arguments):
    image: Image
    values: Values | None = None
    key: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None


class Extend(Named):
    frames: Annotated[list[NewFrame], Meta(max_length=MAX_BATCH)]
    id: Id | None = None


@operation(Lane.WRITE)
def extend_route(call: Call, args: Extend) -> list[int]:
    def prepare(original: Original) -> tuple[int, int]:
        call.collection.check_kind(original)
        return measure(original)[:2]

    ready = call.each_packed([frame.image for frame in args.frames], prepare)
    frames = [
        (FrameRecord(finite(frame.values), *size, frame.key), packed)
        for frame, (size, packed) in zip(args.frames, ready, strict=True)
    ]
    call.check_deadline()
    return call.collection.routes.append(args.name, args.id, frames, call.token)


@operation(Lane.WRITE)
def forget_route(call: Call, args: Named) -> None:
    call.collection.routes.forget(args.name, call.token)


@operation(Lane.WAIT)
def follow(call: Call, args: Named) -> None:
    call.collection.routes.followable(args.name, call.deadline, exactly=True)


class Step(Named):
    image: Image
    belief: bytes | None = None


def _is_one_frame(call: Call, args: Step) -> bool:
    routes = call.collection.routes
    return not routes.encoder and call.is_small(args.image) and routes.is_ready(args.name)


@operation(Lane.ASK, quick=_is_one_frame)
def step(call: Call, args: Step) -> dict[str, object]:
    routes = call.collection.routes
    id, route, values = routes.followable(args.name, call.deadline, exactly=False)
    view = routes.view(call.original(args.image))
    if not route.takes(view):
        raise BadImage(f"the route {args.name!r} was taught with another kind or size of input")
    where, belief = locate(route, Belief.from_bytes(args.belief, id), view)
    fix = results.Fix(where.frame, where.lost, where.confidence, values[where.frame], where.offset)
    return {**vars(fix), "belief": belief.to_bytes(id)}


@operation(Lane.LOOK)
def routes(call: Call, args: Arguments) -> list[results.RouteSummary]:
    return [results.RouteSummary(*route) for route in call.collection.routes.tables.all()]


@operation(Lane.LOOK)
def route(call: Call, args: Named) -> results.RouteSummary:
    return results.RouteSummary(*call.collection.routes[args.name])


class Frames(Named):
    start: Annotated[int, Meta(ge=0, le=2**62)] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100


@operation(Lane.LOOK)
def route_frames(call: Call, args: Frames) -> list[results.Frame]:
    routes = call.collection.routes
    frames = routes.tables.frames(routes[args.name].id, args.start, args.limit)
    return [results.Frame(index, *frame) for index, frame in enumerate(frames, args.start)]


class FrameImage(Named):
    index: Id
    longest: Annotated[int, Meta(ge=1, le=65_535)] | None = None


@operation(Lane.LOOK)
def route_image(call: Call, args: FrameImage) -> bytes:
    routes = call.collection.routes
    original = routes.original(routes[args.name].id, args.index)
    if not isinstance(original, Picture):
        raise BadRequest(f"the route {args.name!r} holds vectors, and has no pictures")
    return original.encoded(8, args.longest)
