"""Turns a failed import into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from backstory.errors import BackstoryError


class MissingExtraError(BackstoryError, ImportError):
    """A library is absent, or too old."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"this needs Backstory's `{name}` extra ({error}); run: pip install 'backstory[{name}]'"
        ) from error
