"""The calls of a `Memory` about notes, rules, lessons, names and briefs."""

from backstory import limits, times
from backstory.memory.handle import Handle
from backstory.notes import briefs, keeping, links, review
from backstory.recall.engine import Query, Shown
from backstory.records import About, Brief, Concern, Note, Origin
from backstory.store import notes
from backstory.times import Time

_LESSON_SEARCH_TOKENS = 4_000
_MOST_LINKED = 500


class Noting(Handle):
    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        pin: bool = False,
        at: Time | None = None,
        expires: Time | None = None,
        origin: Origin = "user",
    ) -> Note:
        """Keep a note. Of notes with one `key`, the later `at` ends the earlier. A pinned note is a rule."""
        return self._keep(
            keeping.draft(text, self._redact, origin=origin, key=key, pin=pin, at=at, expires=expires)
        )

    def notes(self, *, as_of: Time | None = None, ended: bool = False) -> list[Note]:
        """The notes that hold now or held then, earliest first. With `ended`, all that there have been."""
        moment = times.optional(as_of, "as_of") or times.now()
        with self._read() as tx:
            return [stored.note for stored in notes.live(tx) if ended or stored.note.holds(moment)]

    def revise(self, id: str, text: str, *, origin: Origin = "user") -> Note:
        """End a note and return its replacement. One cannot be revised by a less trusted origin."""
        new = keeping.draft(text, self._redact, origin=origin)
        with self._change() as tx:
            return keeping.revise(tx, limits.checked_id(id), new)

    def end(self, id: str, *, at: Time | None = None) -> Note:
        """Stop a note or a rule from holding. It stays in the history, and `resume` undoes this."""
        moment = times.optional(at, "at") or times.now()
        with self._change() as tx:
            return keeping.end(tx, limits.checked_id(id), moment)

    def resume(self, id: str) -> Note:
        with self._change() as tx:
            return keeping.end(tx, limits.checked_id(id), None)

    def pin(self, id: str, pinned: bool = True) -> Note:
        """Make a note a rule, or a rule a plain note."""
        with self._change() as tx:
            return keeping.pin(tx, limits.checked_id(id), pinned)

    def confirm(self, id: str) -> Note:
        """Vouch for a note, which takes it out of `review` and out of a model's reach."""
        with self._change() as tx:
            return keeping.confirm(tx, limits.checked_id(id))

    def review(self, *, now: Time | None = None) -> list[Concern]:
        """The notes that contradict each other, rest only on an assistant's or a tool's word, or are stale."""
        moment = times.optional(now, "now") or times.now()
        return review.concerns(self.notes(as_of=moment), moment)

    def learn(self, task: str, lesson: str, *, worked: bool, origin: Origin = "application") -> Note:
        """Record what worked or failed at a task. It is a note, so `context` recalls it too."""
        task, lesson = (
            limits.checked_text(t, what, limits.NOTE_CHARACTERS)
            for t, what in ((task, "the task"), (lesson, "the lesson"))
        )
        text = f"Task: {task}\nWhat {'worked' if worked else 'failed'}: {lesson}"
        return self._keep(keeping.draft(text, self._redact, origin=origin, kind="lesson"))

    def lessons(self, task: str, *, limit: int = 5) -> list[Note]:
        """The lessons from tasks like this one, most alike first."""
        now = times.now()
        query = Query(limits.checked_text(task, "the task", limits.QUERY_CHARACTERS), now, kind="note")
        budget = _LESSON_SEARCH_TOKENS
        recalled = self._wiring.engine.gated(
            self._recallable, query, budget=budget, spare=budget, shown=Shown(), count=self._count
        )
        found: dict[str, Note] = {}
        for space in self._recallable:
            with space.read() as tx:
                seqs = [seq for number, seq in recalled.sources if number == tx.space]
                found |= {stored.note.id: stored.note for stored in notes.fetch(tx, seqs)}
        ranked = dict.fromkeys(hit.source for hit in sorted(recalled.recall.hits, key=lambda hit: -hit.score))
        lessons = [
            found[id] for id in ranked if id in found and found[id].kind == "lesson" and found[id].holds(now)
        ]
        return lessons[: limits.checked_count(limit, "limit", least=0)]

    def names(self, *, limit: int = 50) -> dict[str, int]:
        """The people, places and things that the user names most, with how often."""
        with self._read() as tx:
            return links.most_mentioned(
                self._wiring.links.of(tx), limits.checked_count(limit, "limit", least=0)
            )

    def links(self, *, limit: int = 40) -> dict[tuple[str, str], int]:
        """For each two of `names(limit=limit)` that come up together, how often they do."""
        limits.within(limits.checked_count(limit, "limit", least=0), _MOST_LINKED, "the graph", "names")
        with self._read() as tx:
            return links.pairs(self._wiring.links.of(tx), limit)

    def about(self, name: str, *, limit: int = 50) -> About:
        """A name's latest mentions in time order, and the names that come up with it."""
        name = " ".join(limits.checked_name(name, "the name").split())
        limits.checked_count(limit, "limit")
        # Search finds a name that was typed without capitals, or in a script that has none.
        hits = self._wiring.engine.search(self._recallable[:1], Query(name, times.now()), limit)
        with self._read() as tx:
            return links.about(tx, self._wiring.links.of(tx), name, hits, limit)

    def brief(self, conversation: str, *, budget: int = 400) -> Brief:
        """A conversation's rules, decisions, constraints and open tasks, to check and start a fresh chat from."""
        limits.checked_name(conversation, "conversation")
        with self._read() as tx:
            return briefs.brief(
                tx, conversation, times.now(), limits.checked_count(budget, "budget"), self._count
            )

    def profile(self, *, budget: int = 400) -> Brief:
        """The user's rules and notes, and what they have said of themselves."""
        with self._read() as tx:
            return briefs.profile(tx, times.now(), limits.checked_count(budget, "budget"), self._count)

    def _keep(self, note: Note) -> Note:
        if self._mode != "on":
            return note
        with self._space.write() as tx:
            # With capture off, the owner can still save a note on purpose, but a model cannot.
            return keeping.remember(tx, note) if tx.settings.capture or keeping.vouched(note) else note
