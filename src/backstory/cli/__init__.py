"""The `backstory` command: a thin skin over the library."""

from backstory.cli.app import main

__all__ = ["main"]
