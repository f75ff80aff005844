"""Read untrusted JSON into dataclasses, by their annotations. Unknown keys are ignored."""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")

_LARGEST_NUMBER = 221_845_392_000_000  # The year 9000 in milliseconds, so that any number can be shown as a time.
_MOST_ITEMS = 100_000
_CALLED = {str: "a string", int: "a whole number", bool: "true or false", list: "an array", dict: "an object"}


class ShapeError(ValueError):
    """Its message names the key, and never repeats a value."""


def shaped(kind: type[T], value: object, where: str = "") -> T:
    return _read(kind, value, where)


def _read(kind: Any, value: Any, where: str) -> Any:
    if kind in (str, int, bool):
        _expect(kind, value, where)
        if kind is int and not 0 <= value < _LARGEST_NUMBER:
            raise ShapeError(f"{where} is out of range")
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return None if value is None else _read(next(part for part in parts if part is not NoneType), value, where)
    if origin is Literal:
        if value not in parts:
            raise ShapeError(f"{where} must be one of {', '.join(parts)}")
        return value
    _expect(list if origin is list else dict, value, where)
    if len(value) > _MOST_ITEMS:  # Before they are read, which could take seconds.
        raise ShapeError(f"{where or 'the body'} has over {_MOST_ITEMS:,} items")
    if origin is list:
        return [_read(parts[0], item, f"an item of {where}") for item in value]
    if origin is dict:
        return {key: _read(parts[1], item, f"a value in {where}") for key, item in value.items()}
    wanted = ((name, part) for name, part, needed in _fields(kind) if needed or value.get(name) is not None)
    return kind(**{name: _read(part, value.get(name), f"{where}.{name}".lstrip(".")) for name, part in wanted})


def _expect(kind: type, value: object, where: str) -> None:
    if type(value) is not kind:
        raise ShapeError(f"{where or 'the body'} must be {_CALLED[kind]}")


@cache
def _fields(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(kind)
    assert is_dataclass(kind)
    return [(f.name, hints[f.name], f.default is MISSING and f.default_factory is MISSING) for f in fields(kind)]
