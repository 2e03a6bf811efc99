"""The command line. `parser` is all that `--help` loads; each command has a module with `run`."""
