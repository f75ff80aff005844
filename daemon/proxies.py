"""The service's proxy variables. A proxy's URL may hold a password, so they have an owner-only file of their own."""

import json
import os
from pathlib import Path

from ..model import places
from ..model.errors import KintailError
from ..model.system.saving import remove_private, save_private

_NAMES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def file() -> Path:
    return places.settings_file().with_name("proxies.json")


def save() -> list[str]:
    """Keep this shell's variables in place of any earlier ones, and return their names."""
    variables = {name: value for name, value in os.environ.items() if name.lower() in _NAMES}
    if variables:
        save_private(file(), json.dumps(variables).encode())
    else:
        forget()
    return sorted(variables)


def forget() -> None:
    remove_private(file())


def restore() -> None:
    try:
        os.environ.update(json.loads(file().read_bytes()))
    except FileNotFoundError:
        return
    except (OSError, ValueError, TypeError):
        raise KintailError(f"{file()} cannot be read; run `kintail service install` again") from None
