"""The list of commands, and how their errors and warnings are shown."""

import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from backstory import BackstoryError
from backstory.cli import (
    asking,
    chat,
    deleting,
    mcp,
    moving,
    noting,
    output,
    probing,
    serving,
    transfer,
    upkeep,
)
from backstory.cli.options import Options, command
from backstory.cli.usage import Commands

_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Ask": {"chat": chat.chat, "search": asking.search, "recall": asking.recall, "context": asking.context},
    "Notes": {
        "remember": noting.remember,
        "notes": noting.notes,
        "end": noting.end,
        "review": noting.review,
        "brief": noting.brief,
        "profile": noting.profile,
        "about": noting.about,
    },
    "Your data": {
        "import": transfer.import_,
        "export": transfer.export,
        "conversations": upkeep.conversations,
        "forget": deleting.forget,
        "erase": deleting.erase,
        "settings": upkeep.settings,
    },
    "Serve": {"serve": serving.serve, "mcp": mcp.mcp},
    "Upkeep": {
        "status": upkeep.status,
        "catch-up": upkeep.catch_up,
        "backup": upkeep.backup,
        "encrypt": upkeep.encrypt,
        "move": moving.move,
    },
}

app = Commands(add_completion=False, pretty_exceptions_enable=False)
for panel, commands in _COMMANDS.items():
    for name, function in commands.items():
        app.command(name, rich_help_panel=panel)(command(function))
app.add_typer(serving.keys, name="keys", rich_help_panel="Serve")
app.add_typer(probing.app, name="probe", rich_help_panel="Measure")


def _print_version(wanted: bool) -> None:
    if wanted:
        output.say(f"backstory {installed_version('backstory')}")
        raise typer.Exit


@app.callback()
@command
def _root(
    options: Options,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Memory for LLM applications: keeps what was said, and builds each request from the part that matters."""


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: output.say(
            f"Warning: {message}", "yellow", errors=True
        )
        try:
            app(arguments, prog_name="backstory")
        except BackstoryError as error:
            output.say(f"Error: {error}", "red", errors=True)
            sys.exit(1)
