"""Small random changes to bytes, to JSON values and to protobuf messages."""

from random import Random
from typing import Any

_NUMBERS = (0, 1, 2, 3, 7, 20, -1, -2, 255, 1 << 20, (1 << 31) - 1, -(1 << 31))
_LARGE_NUMBERS = (1 << 40, (1 << 63) - 1)
_TEXTS = ("", "^", ":", "x:9", "x:y:0", "\x1b[2J", "é", "../..", "NCHW", "EXPLICIT", "GatherV2")
_OPS = ("Const", "Identity", "Conv2D", "Conv3D", "While", "PartitionedCall", "Sum", "ScatterNd")


def of_bytes(data: bytes, random: Random) -> bytes:
    # Headers and footers are where the structure is.
    at = random.choice([random.randrange(len(data)), random.randrange(200), -random.randrange(200)])
    at %= len(data)
    other = random.randrange(len(data))
    return random.choice(
        [
            data[:at],
            data[:at] + data[at + random.randint(1, 8) :],
            data[:at] + data[other : other + 40] + data[at:],
            data[:at] + b"\xff" * 4 + data[at + 4 :],
            *[data[:at] + random.randbytes(1) + data[at + 1 :]] * 4,
        ]
    )


def of_json(value: Any, random: Random) -> Any:
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        copy = value.copy()
        key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
        if random.random() < 0.1:
            del copy[key]
        else:
            copy[key] = of_json(copy[key], random)
        return copy
    others = [None, True, 1.5, [], {}, [value], [value] * 40, "DT_STRING", "DT_QINT8"]
    return random.choice([*_NUMBERS, *_LARGE_NUMBERS, *_TEXTS, *others])


def of_message(message: Any, random: Random) -> None:
    """Walks down from this message, and changes one field on the way."""
    fields = message.ListFields()
    if not fields:
        return
    field, value = random.choice(fields)
    is_map = field.message_type and field.message_type.GetOptions().map_entry
    is_many = is_map or hasattr(value, "append")
    key = random.choice(sorted(value) if is_map else range(len(value))) if is_many else None
    item = value[key] if is_many else value
    chance = random.random()
    if chance < 0.15:
        value.__delitem__(key) if is_many else message.ClearField(field.name)
    elif chance < 0.2 and is_many and not is_map:
        value.append(item)
    elif hasattr(item, "ListFields"):
        of_message(item, random)
    elif is_many:
        value[key] = _other(item, field, random)
    else:
        setattr(message, field.name, _other(item, field, random))


def _other(item: Any, field: Any, random: Random) -> Any:
    if isinstance(item, bool):
        return not item
    if isinstance(item, bytes):
        return random.choice([random.choice(_TEXTS).encode(), of_bytes(item or b"0", random)])
    if isinstance(item, str):
        return random.choice(_OPS if field.name == "op" else (*_TEXTS, item + "1", f"^{item}"))
    numbers = _NUMBERS + (_LARGE_NUMBERS if field.type == field.TYPE_INT64 else ())
    unsigned = field.type in (field.TYPE_UINT32, field.TYPE_UINT64)
    return random.choice([number for number in numbers if number >= 0 or not unsigned])
