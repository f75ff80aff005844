"""What the process that `forked` copies has imported."""

import gc
from importlib import import_module

import click

from kintail.cli.main import kintail
from kintail.vendors import PLUGINS

for name in kintail.list_commands(context := click.Context(kintail)):
    kintail.get_command(context, name)
for module in ("kintail.importer.importer", "kintail.uploader.push", "kintail.archive.engines.postgres", "rich.table"):
    import_module(module)
list(PLUGINS.values())
gc.freeze()  # Or the collector would copy every page that a fork shares.
