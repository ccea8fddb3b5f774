"""The subcommands of `python -m gpuarray`. Each module has `configure(parser)` and `run(args)`."""
