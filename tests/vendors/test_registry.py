"""How the installed plugins are found."""

from importlib import metadata

from kintail.vendors.entry_points import entry_points
from kintail.vendors.registry import Registry
from kintail.vendors.roots import BY_VENDOR


def test_every_built_in_plugin_loads_and_has_the_roots_that_are_listed_for_it():
    plugins = Registry()
    assert ({name: plugin.roots for name, plugin in plugins.items()}, plugins.failures) == (BY_VENDOR, {})


def test_entry_points_are_those_that_the_standard_library_finds(tmp_path, monkeypatch):
    declared = {
        "later/my_quill-1.0.dist-info": "[kintail.vendors]\nstale = os:sep\n",
        "later/ink.egg-info": "[kintail.vendors]\r\n# old = os:sep\r\n\r\nink=os : path.join [extra]\r\n",
        "first/My.Quill-2.0.dist-info": "[other]\na = os:sep\n[kintail.vendors]\nquill = os:getcwd\n[more]\nb = os\n",
    }
    for folder, text in declared.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "entry_points.txt").write_text(text)
        monkeypatch.syspath_prepend((tmp_path / folder).parent)
    found = {entry.name: entry.load() for entry in entry_points("kintail.vendors")}
    assert found == {entry.name: entry.load() for entry in metadata.entry_points(group="kintail.vendors")}
    assert found.keys() - BY_VENDOR.keys() == {"quill", "ink"}
