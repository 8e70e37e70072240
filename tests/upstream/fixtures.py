import pytest

from tests.upstream import Upstream


@pytest.fixture
def upstream(monkeypatch):
    """A running `Upstream`. An SDK client that is given no URL goes there too, and never to the provider."""
    with Upstream() as running:
        for provider in ("openai", "anthropic"):
            monkeypatch.setenv(f"{provider.upper()}_BASE_URL", running.base_url(provider))
            monkeypatch.setenv(f"{provider.upper()}_API_KEY", "scripted")
        yield running
