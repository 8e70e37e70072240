"""What every call of a `Memory` goes through: its space, and what its mode allows."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from backstory import tokens
from backstory.errors import InputError
from backstory.memory.wiring import Wiring
from backstory.records import Mode
from backstory.store.spaces import Space, Transaction


class Handle:
    def __init__(self, wiring: Wiring, space: Space, mode: Mode, included: Sequence[Space]) -> None:
        self._wiring = wiring
        self._space = space
        self._mode = mode
        self._spaces = list(dict.fromkeys([space, *included]))
        self._redact = space.record.redact
        self._count = wiring.builder.counter or tokens.count

    @property
    def user(self) -> str:
        return self._space.user

    @property
    def space(self) -> str:
        return self._space.name

    @property
    def mode(self) -> Mode:
        return self._mode

    @property
    def _recallable(self) -> list[Space]:
        return [] if self._mode == "off" else self._spaces

    @contextmanager
    def _read(self) -> Iterator[Transaction]:
        with self._space.nothing() if self._mode == "off" else self._space.read() as tx:
            yield tx

    def _change(self, *, create: bool = False) -> AbstractContextManager[Transaction]:
        self._require_on()
        return self._space.write(create=create)

    def _require_on(self) -> None:
        """Calls that record are silent in the other modes, so that an app runs unchanged. The rest say so."""
        if self._mode != "on":
            raise InputError(f"this memory is in mode {self._mode!r}, which changes nothing; use mode 'on'")

    def __repr__(self) -> str:
        return f"Memory({self.user!r}, space={self.space!r}, mode={self.mode!r})"
