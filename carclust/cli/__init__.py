"""The command line: Typer commands, Rich output and exit codes."""
