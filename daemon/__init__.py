"""The long-running process: file events and timers into the importer and the uploader."""
