"""Reads and writes node attributes.

Indexing a protobuf map inserts the key, so every read goes through here.
"""

from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass

from tfxla.model.schema import AttrValue, NodeDef, dtype_name, dtype_number

Attrs = MutableMapping[str, AttrValue]


@dataclass(frozen=True)
class DType:
    name: str


Value = bool | int | str | DType | Sequence[int]


def is_true(attrs: Attrs, key: str) -> bool:
    return key in attrs and attrs[key].b


def is_false(attrs: Attrs, key: str) -> bool:
    """Whether the attribute is there and says no, as an opt-out does."""
    return key in attrs and not attrs[key].b


def text(node: NodeDef, key: str, default: str = "") -> str:
    return node.attr[key].s.decode(errors="replace") if key in node.attr else default


def integer(node: NodeDef, key: str, default: int = 0) -> int:
    return node.attr[key].i if key in node.attr else default


def integers(node: NodeDef, key: str, default: Sequence[int] = ()) -> list[int]:
    return list((key in node.attr and node.attr[key].list.i) or default)


def dtype(node: NodeDef, key: str = "T", default: str = "float32") -> DType:
    return DType(dtype_name(node.attr[key].type) if key in node.attr else default)


def assign(attrs: Attrs, **values: Value) -> None:
    for key, value in values.items():
        attr = attrs[key]
        attr.Clear()
        if isinstance(value, bool):
            attr.b = value
        elif isinstance(value, int):
            attr.i = value
        elif isinstance(value, str):
            attr.s = value.encode()
        elif isinstance(value, DType):
            attr.type = dtype_number(value.name)
        else:
            attr.list.SetInParent()
            attr.list.i.extend(value)


def discard(attrs: Attrs, *keys: str) -> None:
    for key in keys:
        if key in attrs:
            del attrs[key]
