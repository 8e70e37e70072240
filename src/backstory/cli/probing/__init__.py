"""`probe`: what a model really remembers, and what memory costs."""

from backstory.cli.options import command
from backstory.cli.probing import costing, measuring, teaching
from backstory.cli.usage import Commands

app = Commands(help="Measure what a model remembers, and what memory costs.")
for function in (
    *(costing.cost, measuring.position, measuring.forgetting, measuring.memorization),
    *(teaching.examples, teaching.tune),
):
    app.command()(command(function))
