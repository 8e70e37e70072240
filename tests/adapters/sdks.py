"""SDK clients for the scripted provider."""

import httpx2


def http_client(asynchronous):
    """Quick to make, since it loads no certificates, and it keeps no connection past a test's event loop."""
    kind = httpx2.AsyncClient if asynchronous else httpx2.Client
    return kind(verify=False, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))


def openai(upstream, asynchronous=False):
    return upstream.openai(asynchronous, http_client=http_client(asynchronous))


def anthropic(upstream, asynchronous=False):
    return upstream.anthropic(asynchronous, http_client=http_client(asynchronous))
