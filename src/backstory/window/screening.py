"""Take out of a request what Backstory handed out earlier, and has since been forgotten or taken back."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from backstory.chat import marks, parser
from backstory.chat.history import History
from backstory.chat.parse_cache import Memo
from backstory.records import Json
from backstory.store import copies, sources, tombstones
from backstory.store.spaces import Space
from backstory.text import quotes

_OUTDATED = marks.block(
    "tool", "Part of this result has since been forgotten or taken back. Call the tool again."
)
_FORGOTTEN = "[forgotten]"


def screen(spaces: Sequence[Space], history: History, stored: Collection[int]) -> tuple[History, int]:
    """The history without it, and how many results and quotes went. `stored` are the positions of recorded messages.

    A memory tool's result names its sources. A pasted quote is known by its phrases' tombstones.
    """
    results = [p for p, message in enumerate(history.parsed) if message.origin == "tool"]
    unstored = [p for p in range(len(history.parsed)) if p not in stored]
    cited = _cited([history.messages[p] for p in results], history.memos)
    own = [history.leading, history.system, [history.messages[p] for p in unstored]]
    pasted = {quote: quotes.phrases(quote) for text in parser.strings(own) for quote in quotes.quoted(text)}
    outdated: set[str] = set()
    buried: set[str] = set()
    for space in spaces if cited or pasted else ():
        with space.read() as tx:
            label = sources.label(tx)
            gone = sources.gone(tx, {seq for cites in cited.values() for seq in cites.get(label, ())})
            outdated |= {result for result, cites in cited.items() if gone.intersection(cites.get(label, ()))}
            buried |= tombstones.find(tx, "phrase", set().union(*pasted.values()))
    for space in spaces if buried else ():  # It may have been said twice, or said again since.
        with space.read() as tx:
            buried = copies.unsaid(tx, buried)
    forgotten = {quote for quote, phrases in pasted.items() if phrases & buried}
    if not (outdated or forgotten):
        return history, 0

    def blotted(quote: re.Match[str]) -> str:
        return _FORGOTTEN if quotes.words_of(quote) in forgotten else quote[0]

    def clean(text: str) -> str:
        for result, _ in marks.citing(text):
            text = text.replace(result, _OUTDATED) if result in outdated else text
        return quotes.QUOTE.sub(blotted, text)

    messages, parsed = list(history.messages), list(history.parsed)
    for p in {*results, *unstored}:
        messages[p] = _mapped(messages[p], clean)
        parsed[p] = parsed[p]._replace(message=_mapped(parsed[p].message, clean), text=clean(parsed[p].text))
    leading, system = _mapped([history.leading, history.system], clean)
    screened = replace(history, leading=leading, system=system, messages=messages, parsed=parsed)
    return screened, len(outdated) + len(forgotten)


def _cited(results: Sequence[Json], memos: Mapping[int, Memo]) -> dict[str, marks.Sources]:
    """What memory tools returned in these messages, each with its sources."""
    cited: dict[str, marks.Sources] = {}
    for message in results:
        if (memo := memos.get(id(message), {})).get("cites", True):
            found = [each for text in parser.strings(message) for each in marks.citing(text)]
            memo["cites"] = bool(found)
            cited.update(found)
    return cited


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
