import os

import pytest

# Before any framework is imported: each can send traces to its maker.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


@pytest.fixture
def location(path):
    """The adapters see only `Memory`, so one kind of database is enough."""
    return str(path)


@pytest.fixture
def anyio_backend():
    return "asyncio"
