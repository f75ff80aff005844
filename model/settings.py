"""The settings file. It is optional, and nothing in it is guessed at: a key that is not known is an error."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from . import clock, places
from .errors import SettingsError


class Rates(NamedTuple):
    """US dollars for a million tokens, or for a thousand searches or requests. None is a rate that is not known."""

    input: float
    """For tokens that were neither read from a cache nor written to one."""
    cache_read: float
    cache_write: float
    output: float
    cache_write_1h: float | None = None
    web_searches: float | None = None
    requests: float = 0.0


class Exclusions(NamedTuple):
    """What is never captured."""

    folders: tuple[str, ...] = ()
    vendors: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Settings:
    roots: dict[str, list[Path]] = field(default_factory=dict[str, list[Path]])
    close_after: int = clock.HOUR
    redact: tuple[str, ...] = ()
    prices: dict[str, Rates] = field(default_factory=dict[str, Rates])
    exclusions: Exclusions = field(default_factory=Exclusions)


def load(vendors: Collection[str]) -> Settings:
    path = places.settings_file()
    try:
        text = path.read_text("utf-8-sig")
        import tomllib  # Slow to load, and most users have no such file.

        return _interpret(tomllib.loads(text), vendors)
    except FileNotFoundError:
        return Settings()
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read ({error.strerror}); fix it or remove it") from None
    except ValueError as error:
        raise SettingsError(f"{path}: {error}; fix the file or remove it") from None


def _interpret(document: dict[str, Any], vendors: Collection[str]) -> Settings:
    _table(document, "the file", ("capture", "prices", "roots", "upload"))
    roots = _table(document.get("roots", {}), "[roots]", vendors)
    upload = _table(document.get("upload", {}), "[upload]", ("close_after_minutes", "redact"))
    minutes = upload.get("close_after_minutes", 60)
    if type(minutes) not in (int, float) or not 0 < minutes < 1e9:
        raise ValueError("close_after_minutes must be a number above 0")
    patterns = _strings(upload.get("redact", []), "redact")
    for number, pattern in enumerate(patterns, 1):
        _check_pattern(pattern, number)
    folders = {vendor: [_folder(text) for text in _strings(value, vendor)] for vendor, value in roots.items()}
    prices, exclusions = _prices(document.get("prices", {})), _exclusions(document.get("capture", {}), vendors)
    return Settings(folders, int(minutes * clock.MINUTE), tuple(patterns), prices, exclusions)


def _exclusions(value: object, vendors: Collection[str]) -> Exclusions:
    capture = _table(value, "[capture]", ("exclude_folders", "exclude_vendors"))
    folders, names = (_strings(capture.get(key, []), key) for key in ("exclude_folders", "exclude_vendors"))
    for name in names:
        if name not in vendors:
            raise ValueError(f"exclude_vendors has the unknown vendor {name!r} (known: {', '.join(sorted(vendors))})")
    paths = {places.printable(os.path.normpath(_folder(text, "excluded folder"))) for text in folders}
    return Exclusions(tuple(sorted(paths)), tuple(sorted(set(names))))


def _prices(value: object) -> dict[str, Rates]:
    if not isinstance(value, dict):
        raise ValueError("[prices] must be a table")
    return {model: _rates(given, f'[prices."{model}"]') for model, given in cast(dict[str, Any], value).items()}


def _rates(value: object, where: str) -> Rates:
    if isinstance(value, dict) and any(isinstance(inner, dict) for inner in cast(dict[str, Any], value).values()):
        raise ValueError(f"{where} holds a table; put a model's name in quotes if it has a dot")
    given = _table(cast(object, value), where, Rates._fields)
    if "input" not in given or "output" not in given:
        raise ValueError(f"{where} needs both input and output")
    for key, rate in given.items():
        if type(rate) not in (int, float) or not 0 <= rate < 1e9:
            raise ValueError(f"{key} in {where} must be a number of dollars, 0 or more")
    # A model with a rate for cache writes may well have another for the one-hour cache.
    like_input = ["cache_read"] if "cache_write" in given else ["cache_read", "cache_write", "cache_write_1h"]
    rates: dict[str, float] = {key: float(given["input"]) for key in like_input}
    return Rates(**rates | {key: float(rate) for key, rate in given.items()})


def _table(value: object, where: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a table")
    table = cast(dict[str, Any], value)
    for key in table:
        if key not in known:
            raise ValueError(f"{where} has the unknown key {key!r} (known: {', '.join(sorted(known))})")
    return table


def _strings(value: object, key: str) -> list[str]:
    items = cast(list[object], value) if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item for item in items):
        raise ValueError(f"{key} must be a list of strings, none of them empty")
    return cast(list[str], items)


def _folder(text: str, what: str = "root") -> Path:
    folder = Path.home() / text[2:] if text.startswith("~/") else Path(text)
    if not folder.is_absolute() or "\0" in text:
        raise ValueError(f"the {what} {text!r} must start with / or ~/")
    if what == "root" and "**" in folder.parts:
        raise ValueError(f"the root {text!r} has **, which would search without end; give one * for each level")
    return folder


def _check_pattern(pattern: str, number: int) -> None:
    from .patterns import Pattern  # Most commands and most settings never need the engine.

    try:
        Pattern(pattern)
    except ValueError:
        # Named by number, since a pattern may spell out the very secret it hides.
        raise ValueError(f"redact pattern {number} is not valid RE2 (no look-around or back-references)") from None
