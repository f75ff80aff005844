"""What kintail's own processes need from the operating system: locks, the log, memory, safe writes and workers."""
