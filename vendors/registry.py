"""The installed plugins. One that fails is set aside, and costs only its own sources."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from .entry_points import EntryPoint, entry_points
from .plugin import Plugin

_GROUP = "kintail.vendors"


class Registry(Mapping[str, Plugin]):
    """Loads each plugin when it is first asked for. Going through the registry, or counting it, loads them all."""

    def __init__(self) -> None:
        self._plugins: dict[str, Plugin | None] = {}
        self._failures: dict[str, str] = {}

    def __getitem__(self, name: str) -> Plugin:
        if name not in self._plugins:
            self._plugins.setdefault(name, self._first_to_load(self._entries[name]))
        if (plugin := self._plugins[name]) is None:
            raise KeyError(name)
        return plugin

    def __iter__(self) -> Iterator[str]:
        return iter(self._working_names)

    def __len__(self) -> int:
        return len(self.working)

    @property
    def names(self) -> Collection[str]:
        """All names, without loading any plugin. Failed ones count, so that settings which mention one stay valid."""
        return self._entries.keys()

    @cached_property
    def from_outside(self) -> list[str]:
        """The names that other packages have given to plugins."""
        return [name for name, entries in self._entries.items() if not all(is_ours(e.value) for e in entries)]

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed, by name. Of the built-in plugins, only those that have been asked for can have failed."""
        for name in self.from_outside:
            self.get(name)
        return self._failures

    @cached_property
    def working(self) -> list[Plugin]:
        return [self[name] for name in self]

    @cached_property
    def listeners(self) -> list[Plugin]:
        return [plugin for plugin in self.working if is_listener(plugin)]

    def fail(self, name: str, doing: str, error: BaseException) -> None:
        self._failures[name] = f"it failed while {doing} ({type(error).__name__}: {error})"

    @cached_property
    def _entries(self) -> dict[str, list[EntryPoint]]:
        entries: dict[str, list[EntryPoint]] = {}
        for entry in sorted(entry_points(_GROUP), key=lambda entry: (not is_ours(entry.value), entry.name)):
            entries.setdefault(entry.name, []).append(entry)
        return entries

    @cached_property
    def _working_names(self) -> list[str]:
        return [name for name in self.names if name in self]

    def _first_to_load(self, namesakes: list[EntryPoint]) -> Plugin | None:
        plugin = None
        for entry in namesakes:
            try:
                if plugin:
                    raise ValueError("another plugin has its name")
                plugin = _load(entry)
            except (Exception, SystemExit) as error:
                self.fail(entry.value if plugin else entry.name, "loading", error)
        return plugin


def is_listener(plugin: Plugin) -> bool:
    return type(plugin).overhear is not Plugin.overhear


def is_ours(module: str) -> bool:
    return module.startswith(f"{__package__}.")


def _load(entry: EntryPoint) -> Plugin:
    plugin = entry.load()()
    if not isinstance(plugin, Plugin) or plugin.name != entry.name or type(plugin.version) is not int:
        raise TypeError(f"it must be a Plugin named {entry.name!r}, with a whole number as its version")
    if any(type(names) is not tuple for names in (plugin.folders, plugin.files, plugin.programs)):
        raise TypeError("its folders, files and programs must be tuples")
    return plugin
