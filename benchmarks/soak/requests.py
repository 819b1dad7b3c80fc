"""Generated requests: each is made from an operation's argument types, and then spoilt."""

import copy
from typing import get_type_hints

import msgpack
from msgspec import inspect

from benchmarks.soak.teacher import SIDE, labels_of, picture
from foveal.server.operations import OPERATIONS
from foveal.server.operations.arguments import Image

NUMBERS = [0, -1, 1, 3, 255, 1025, 2**31 - 1, 2**31, 2**63 - 1, 2**64 - 1, -(2**63)]
FRACTIONS = [0.0, -0.5, 1e-300, 0.001, 1e15, 1e308, float("inf"), float("-inf"), float("nan")]
TEXTS = ["", " ", "\0", "a\nb", "..", "a/b", "é" * 300, "%s {0}", "'; --", "\ud800", "x" * 70_000]
OTHERS = [None, True, b"", b"\xff" * 9, [], {}, [[]], {1: 2}, msgpack.ExtType(5, b"ab")]
NAMES = {"metric": ["l2", "correlation"], "features": ["auto", "pixels", "vectors"]}


class Requests:
    def __init__(self, chance):
        self._chance = chance
        self._types = {
            name: inspect.type_info(get_type_hints(operation.run)["args"])
            for name, operation in OPERATIONS.items()
        }

    def spoilt(self, id):
        """The frames of a request. By chance it may still be a valid one."""
        chance = self._chance
        op = chance.choice(list(self._types))
        header = {"v": 1, "id": id, "op": op, "timeout": 5.0, "args": self._value(self._types[op])}
        frames = [picture(chance.randrange(50)).tobytes()]
        how = chance.random()
        if how < 0.8:
            part = header["args"] if how < 0.7 and header["args"] else header
            for _ in range(chance.choice([1, 1, 2])):
                self._spoil(part)
        elif how < 0.87:
            frames = [chance.randbytes(chance.choice([0, 1, 1024])) for _ in range(id % 3)]
        packed = msgpack.packb(header, unicode_errors="surrogatepass")
        return [garbled(packed, chance) if how >= 0.87 else packed, *frames]

    def _value(self, kind, name=""):
        chance = self._chance
        match kind:
            case inspect.StructType(cls=cls) if cls is Image:
                shape, dtype = chance.choice(
                    [([SIDE, SIDE], "uint8")] * 5
                    + [([16, 16, 4], "uint8"), ([1, 512], "uint16"), ([16, 16], "float32")]
                    + [([1024, 1], "uint8"), ([128], "float64")]
                )
                box = {"box": [1, 1, chance.randint(1, 15), 8]} if chance.random() < 0.2 else {}
                return {"frame": 1, "shape": shape, "dtype": dtype, **box}
            case inspect.StructType(fields=fields):
                given = [f for f in fields if f.required or chance.random() < 0.5]
                return {field.encode_name: self._value(field.type, field.name) for field in given}
            case inspect.UnionType(types=types):
                return self._value(types[0], name)
            case inspect.TupleType(item_types=types):
                return [self._value(item) for item in types]
            case inspect.CollectionType(item_type=item):
                return [self._value(item) for _ in range(chance.randint(1, 3))]
            case inspect.DictType(value_type=value):
                return {"number": self._value(value)}
            case inspect.LiteralType(values=values):
                return chance.choice(values)
            case inspect.StrType():
                return chance.choice(NAMES.get(name) or labels_of(0))
            case inspect.FloatType():
                return chance.choice([0.5, 0.9, 1.0, 2.0])
            case inspect.BoolType():
                return chance.random() < 0.3
        return chance.randint(1, 16)

    def _spoil(self, container):
        """Drop, add or replace something, at any depth."""
        chance = self._chance
        if not container:
            return
        key = chance.choice(
            list(container if isinstance(container, dict) else range(len(container)))
        )
        value, how = container[key], chance.random()
        if value and isinstance(value, dict | list) and how < 0.6:
            self._spoil(value)
        elif how < 0.6:
            extremes = {int: NUMBERS, float: FRACTIONS, str: TEXTS}.get(type(value), NUMBERS)
            container[key] = chance.choice(extremes)
        elif how < 0.7:
            del container[key]
        elif how < 0.8 and isinstance(container, dict):
            container[f"{key}s"] = value
        elif how < 0.72:
            container += [value] * 1100
        else:
            other = chance.choice(chance.choice([NUMBERS, FRACTIONS, TEXTS, OTHERS]))
            container[key] = copy.deepcopy(other)


def garbled(data, chance):
    """Cut short, or with a few bytes changed, most often near the start."""
    if chance.random() < 0.2:
        return data[: chance.randrange(len(data))]
    data = bytearray(data)
    for _ in range(chance.choice([1, 2, 8])):
        place = chance.randrange(min(len(data), chance.choice([64, 700, 2000, len(data)])))
        data[place] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
    return bytes(data)
