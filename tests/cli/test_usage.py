import re

import pytest
import typer

from backstory.cli.app import app
from tests.cli.running import run


def paths(command, *path):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from paths(child, *path, name)


@pytest.mark.parametrize("path", list(paths(typer.main.get_command(app))), ids=" ".join)
def test_help_shows_no_python_types(capsys, monkeypatch, path):
    monkeypatch.setenv("COLUMNS", "200")
    shown = run(capsys, *path, "--help")
    assert (shown.code, re.findall(r"<bool>|list\[", shown.out)) == (0, [])
    assert "Show this message" in shown.out
