"""One user's memory: recording, recalling and building requests."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

from backstory import limits, times
from backstory.errors import InputError
from backstory.memory.browsing import Browsing
from backstory.memory.noting import Noting
from backstory.memory.owning import Owning
from backstory.memory.tools import Tools
from backstory.recall.engine import Query
from backstory.records import DialectName, Hit, Kind, Message, Mode, Recall
from backstory.store import drafts
from backstory.store import messages as stored_messages
from backstory.times import Time
from backstory.window import building, dialects, history, recording, replies
from backstory.window.context import Context

Messages = str | dict[str, Any] | Iterable[Any]


class Memory(Browsing, Noting, Owning):
    """One space of one user. Get it from `Backstory.user`; it is cheap to make and safe to share."""

    def context(
        self,
        messages: Messages,
        *,
        budget: int,
        conversation: str | None = None,
        dialect: DialectName = "openai",
        system: str | Sequence[Any] | None = None,
        tools: Sequence[Any] | None = None,
        now: Time | None = None,
        recall: int | None = None,
        trim: bool = True,
    ) -> Context:
        """Store what is new in `messages`, and build the request that the model should get.

        Args:
            messages: The history as the application has it, ending with the new message.
            budget: The most tokens for the whole input, with tools and attachments, and without the reply.
            conversation: The chat's id. Without one, the chat is recognised by its messages.
            recall: The most tokens to recall for this turn. By default, a share of the budget.
            trim: `False` if the provider holds the earlier turns. Nothing is then cut, even past the budget.

        Raises:
            BudgetError: If the system prompt, tools, rules and new message alone do not fit.
        """
        ask = building.Ask(
            spaces=self._spaces,
            mode=self._mode,
            budget=limits.checked_count(budget, "budget"),
            recall=None if recall is None else limits.checked_count(recall, "recall", least=0),
            conversation=None if conversation is None else limits.checked_name(conversation, "conversation"),
            now=times.optional(now, "now") or times.now(),
            live=now is None,
            trim=trim,
            history=history.read(messages, dialects.named(dialect), system, tools, self._redact, whole=trim),
        )
        return building.build(self._wiring.builder, ask)

    def record(self, receipt: str, reply: object) -> list[Message]:
        """`Context.record`, by the id of the context's receipt, for when the reply arrives in another process.

        Returns nothing if the request itself was not recorded.
        """
        id, answer = limits.checked_id(receipt), replies.read(reply)
        return (self._mode == "on" and recording.record(self._space, id, answer, times.now())) or []

    def add(self, messages: Messages, *, conversation: str, at: Time | None = None) -> list[Message]:
        """Append a string or chat messages, all or none. A message's `id` makes adding it again harmless."""
        limits.checked_name(conversation, "conversation")
        said = times.optional(at, "at") or times.now()
        new = drafts.read_all(drafts.listed(messages), self._redact)
        if self._mode != "on" or not new:
            return stored_messages.unrecorded(new, conversation, said)
        with self._space.write() as tx:
            return stored_messages.add(tx, conversation, new, said)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        now: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
        kind: Kind | None = None,
        explain: bool = False,
    ) -> list[Hit]:
        """The best passages first. `since` is inclusive and `until` is not; `explain` fills `Hit.signals`."""
        asked = _query(query, now, since, until, conversation, kind, explain)
        return self._wiring.engine.search(
            self._recallable, asked, limits.checked_count(limit, "limit", least=0)
        )

    def recall(
        self,
        query: str,
        *,
        budget: int = 1000,
        now: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
        kind: Kind | None = None,
    ) -> Recall:
        """Dated, attributed quotes for a prompt, filling but never passing `budget` tokens."""
        asked = _query(query, now, since, until, conversation, kind, False)
        limits.checked_count(budget, "budget", least=0)
        return self._wiring.engine.recall(self._recallable, asked, budget=budget, count=self._count).recall

    def _in_mode(self, mode: Mode) -> "Memory":
        return Memory(self._wiring, self._space, mode, self._spaces)

    def tools(self, dialect: DialectName = "openai", *, budget: int = 1000) -> Tools:
        """Tools with which a model manages its own memory. No result is longer than `budget` tokens."""
        return Tools(self, dialects.named(dialect).name, limits.checked_count(budget, "budget", least=200))


def _query(
    text: str,
    now: object,
    since: object,
    until: object,
    conversation: str | None,
    kind: Kind | None,
    explain: bool,
) -> Query:
    if kind not in (None, *get_args(Kind)):
        raise InputError(f"kind is {kind!r:.40}; use one of {', '.join(get_args(Kind))}")
    return Query(
        limits.checked_text(text, "the query", limits.QUERY_CHARACTERS, empty=True),
        times.optional(now, "now") or times.now(),
        since=times.optional(since, "since"),
        until=times.optional(until, "until"),
        conversation=None if conversation is None else limits.checked_name(conversation, "conversation"),
        kind=kind,
        explain=explain,
    )
