"""From a request's frames to its reply, with no socket."""

import errno
import logging
import time
from collections.abc import Sequence

from foveal.server.header import ENVELOPE, HEADER
from foveal.server.operations import OPERATIONS, Call, Operation
from foveal.server.service import Service
from foveal_client.errors import BadRequest, Busy, Denied, DiskFull, FovealError
from foveal_client.protocol import VERSION, check_size, pack_error, pack_result

log = logging.getLogger(__name__)


class Refused(Exception):
    def __init__(self, reply: bytes) -> None:
        self.reply = reply


class Request:
    """A well-formed request. Making one from other frames raises `Refused`, with the reply."""

    def __init__(
        self, service: Service, frames: Sequence[bytes | memoryview], *, may_write: bool
    ) -> None:
        self.arrived = time.monotonic()
        self.size = sum(map(len, frames))
        self.id: int | None = None
        try:
            self._parse(service, frames, may_write)
        except FovealError as error:
            raise Refused(self.refusal(error)) from None
        except (ValueError, RecursionError) as error:
            cause = str(error)[:200].replace("`$.", "`")
            raise Refused(self.refusal(BadRequest(f"malformed request: {cause}"))) from None

    def _parse(self, service: Service, frames: Sequence[bytes | memoryview], write: bool) -> None:
        check_size(len(frames[0]), 0)
        envelope = ENVELOPE.decode(frames[0])
        self.id = envelope.id
        if envelope.v != VERSION:
            raise BadRequest(f"this daemon speaks protocol {VERSION}, not {envelope.v}")
        check_size(0, self.size)
        header = HEADER.decode(frames[0])
        if header.op not in OPERATIONS:
            raise BadRequest(f"there is no operation {header.op!r:.80}")
        self.operation: Operation = OPERATIONS[header.op]
        self._args = self.operation.decode(header.args)
        if not write and self.operation.writes(self._args):
            raise Denied(f"this key is read-only, and `{header.op}` would change the collection")
        deadline = self.arrived + header.timeout
        self._call = Call(service, header.collection, frames, deadline, header.token)

    @property
    def is_quick(self) -> bool:
        """Whether answering takes about as long as handing it to another thread would."""
        try:
            return self.operation.quick(self._call, self._args)
        except FovealError:
            return False

    def refusal(self, error: FovealError) -> bytes:
        return pack_error(self.id, error)

    def answer(self) -> bytes:
        try:
            self._call.check_deadline()
            reply = pack_result(self.id or 0, self.operation.run(self._call, self._args))
        except Exception as error:
            return self.refusal(self._named(error))
        self._call.service.latencies[self.operation.name].append(time.monotonic() - self.arrived)
        return reply

    def _named(self, error: Exception) -> FovealError:
        if isinstance(error, FovealError):
            return error
        if isinstance(error, MemoryError):
            return Busy("the daemon is short of memory; try again, or send less at once")
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return DiskFull("the daemon's disk is full; free some space and try again")
        log.error("`%s` failed", self.operation.name, exc_info=error)
        return FovealError(f"the daemon failed ({error!r:.200}); its log has the details")
