"""Turns a failed import into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from backstory.errors import InputError


class MissingExtraError(InputError, ImportError):
    """A library is absent, or too old."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"this needs Backstory's `{name}` extra ({error}); in its checkout, run: pip install '.[{name}]'"
        ) from error
