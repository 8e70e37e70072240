"""`probe`: what a model really remembers, and what memory costs."""

import typer

from backstory.cli.options import command
from backstory.cli.probing import costing, measuring, teaching

app = typer.Typer(no_args_is_help=True, help="Measure what a model remembers, and what memory costs.")
for function in (
    *(costing.cost, measuring.position, measuring.forgetting, measuring.memorization),
    *(teaching.examples, teaching.tune),
):
    app.command()(command(function))
