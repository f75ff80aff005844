"""The installed plugins. One that fails is set aside, and costs only its own sources."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from .plugin import Plugin

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_GROUP = "kintail.vendors"


class Registry(Mapping[str, Plugin]):
    """Loads on first use, since most reading commands need no plugin."""

    def __init__(self) -> None:
        self.names = _Names(self)
        self._failures: dict[str, str] = {}

    def __getitem__(self, name: str) -> Plugin:
        return self._plugins[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plugins)

    def __len__(self) -> int:
        return len(self._plugins)

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed, by name."""
        _ = self._plugins
        return self._failures

    @cached_property
    def listeners(self) -> list[Plugin]:
        return [plugin for plugin in self.values() if type(plugin).overhear is not Plugin.overhear]

    def fail(self, name: str, doing: str, error: BaseException) -> None:
        self._failures[name] = f"it failed while {doing} ({type(error).__name__}: {error})"

    @cached_property
    def _plugins(self) -> dict[str, Plugin]:
        from importlib.metadata import entry_points

        plugins: dict[str, Plugin] = {}
        for entry in sorted(entry_points(group=_GROUP), key=lambda entry: (not is_ours(entry.module), entry.name)):
            try:
                if entry.name in plugins:
                    raise ValueError("another plugin has its name")
                plugins[entry.name] = _load(entry)
            except (Exception, SystemExit) as error:
                self.fail(entry.value if entry.name in plugins else entry.name, "loading", error)
        return plugins


class _Names:
    """Those of failed plugins too, so that settings which mention one stay valid."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._registry.keys() | self._registry.failures.keys())

    def __len__(self) -> int:
        return len(list(iter(self)))


def is_ours(module: str) -> bool:
    return module.startswith(f"{__package__}.")


def _load(entry: "EntryPoint") -> Plugin:
    plugin = entry.load()()
    if not isinstance(plugin, Plugin) or plugin.name != entry.name or type(plugin.version) is not int:
        raise TypeError(f"it must be a Plugin named {entry.name!r}, with a whole number as its version")
    if any(type(names) is not tuple for names in (plugin.folders, plugin.files, plugin.programs)):
        raise TypeError("its folders, files and programs must be tuples")
    return plugin
