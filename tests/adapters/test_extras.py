import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import backstory

SOURCE = Path(backstory.__file__).parents[1]
ADAPTERS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "openai_agents": "agents",
    "langchain": "langchain.agents.middleware",
    "pydantic_ai": "pydantic_ai",
    "mcp": "mcp.server.mcpserver",
}


@pytest.mark.parametrize(("adapter", "library"), ADAPTERS.items())
def test_a_missing_library_names_an_extra_that_exists(monkeypatch, adapter, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"backstory.adapters.{adapter}", raising=False)
    extra = adapter.replace("_", "-")
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'") as raised:
        importlib.import_module(f"backstory.adapters.{adapter}")
    assert isinstance(raised.value, backstory.BackstoryError)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert extra in project["optional-dependencies"]


def test_no_framework_loads_until_its_adapter_is_imported():
    code = "import sys, backstory.adapters, backstory.cli.mcp; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=SOURCE, capture_output=True, text=True, check=True
    )
    assert set(loaded.stdout.split()).isdisjoint([*ADAPTERS.values(), "starlette"])
