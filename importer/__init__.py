"""Bring sources up to date in the archive. `import` and the daemon both use `Importer`."""
