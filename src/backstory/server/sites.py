"""Keeps other sites' pages, which run in the user's own browser, away from the server."""

import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers

from backstory.server.refusals import Refusal

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]*)?")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_host(headers: Headers, allowed: Collection[str]) -> None:
    """A site can point its own name at loopback, and is then its own origin. Only its name gives it away."""
    found = _HOST.fullmatch(headers.get("host", "").lower())
    name = (found[1] or found[2]) if found else ""
    if not is_loopback(name) and name not in allowed:
        raise Refusal(
            403,
            f"a server without keys does not answer to the name {name!r:.80}; use localhost, start it with "
            "--allow-host, or create a key with `backstory keys create`",
        )


def check_origin(headers: Headers, method: str, allowed: Collection[str]) -> None:
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if origin is not None:
        own = origin.lower().partition("://")[2] == headers.get("host", "").lower()
        # A page's referrer policy can make its origin "null", and a reverse proxy can rewrite the host.
        permitted = own or site == "same-origin" or origin.lower() in allowed
    else:
        # Images, scripts and frames are fetched with no origin. Following a link is harmless.
        followed = method == "GET" and headers.get("sec-fetch-dest") == "document"
        permitted = site in (None, "none", "same-origin") or followed
    if not permitted:
        raise Refusal(403, "another site's page may not call this server; to let it, pass --allow-origin")
