"""Each conversation's latest window, as this process stored it. The next one repeats most of it."""

from typing import NamedTuple

from backstory.lru import LRU
from backstory.records import Hit
from backstory.store.spaces import Transaction
from backstory.window.layout import Layout

_BYTES = 32 * 2**20


class Saved(NamedTuple):
    receipt: str
    layout: Layout
    recalled: tuple[Hit, ...]
    recalled_json: bytes
    digests: set[int]
    """Of all its pieces."""


class Latest:
    def __init__(self) -> None:
        self._windows: LRU[Saved] = LRU(_BYTES)

    def get(self, tx: Transaction, conversation: int, receipt: str | None) -> Saved | None:
        """Ask only for a receipt that was read from the store: a write may have been rolled back."""
        saved = self._windows.get((tx.space, conversation))
        return saved if saved and saved.receipt == receipt else None

    def put(self, tx: Transaction, conversation: int, saved: Saved) -> None:
        texts = sum(len(addition.text) for addition in saved.layout.additions)
        size = 2 * texts + 4 * len(saved.recalled_json) + 100 * len(saved.digests)
        self._windows.put((tx.space, conversation), saved, size)

    def clear(self) -> None:
        self._windows.clear()
