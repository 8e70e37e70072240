import pytest

from tests.server.proxy.clients import DIALECTS, App


@pytest.fixture
def location(path):
    """The proxy reaches the store only through `Memory`, whose own tests cover both databases."""
    return str(path)


@pytest.fixture
def proxy(upstream, serve):
    """Starts a proxy in front of `upstream`, and returns an HTTP client for it."""
    defaults = {"upstream": upstream.base_url(), "user": "mira", "memory_seconds": 30}
    return lambda **settings: serve(**defaults | settings)


@pytest.fixture
def http(proxy):
    return proxy()


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def app(upstream):
    """Makes an application whose SDK has the proxy's URL."""

    def make(http, dialect, **options):
        url = str(http.base_url).rstrip("/")
        sdk = (
            upstream.anthropic(base_url=url)
            if dialect == "anthropic"
            else upstream.openai(base_url=f"{url}/v1")
        )
        return App(sdk, dialect, **options)

    return make
