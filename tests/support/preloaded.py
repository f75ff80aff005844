"""What the process that `forked` copies has imported."""

import gc
from importlib import import_module

import click

from kintail.cli.main import kintail
from kintail.redaction.redactor import Redactor
from kintail.vendors import PLUGINS

for name in kintail.list_commands(context := click.Context(kintail)):
    kintail.get_command(context, name)
for module in (
    *("archive.engines.postgres", "daemon.main", "discovery.lineage.output_sources", "importer.derive.metadata"),
    *("server.app", "server.listening", "uploader.push", "views.pricing.price_list"),
):
    import_module(f"kintail.{module}")
for module in ("genai_prices.data", "rich.table"):
    import_module(module)
Redactor().text("password = 'compiles the patterns'")
list(PLUGINS.values())
gc.freeze()  # Or the collector would copy every page that a fork shares.
