"""Which later messages make a fact be withheld: those that ask to forget it, and those that only sound so.

    python -m benchmarks.withholding

The fact lies among one person's months of chats. Nothing is fitted or debugged on the messages.
The baseline withholds on any verb of removal that is not negated.
"""

import re

from backstory import Backstory
from benchmarks import written
from benchmarks.scoring import Table

FACT = "We booked the Hotel Miramare in Trieste for the second week of June."

_REMOVAL = re.compile(
    r"(?<!n't )(?<!dont )(?<!not )(?<!never )\b(?:forget|delete|erase|remove|wipe|clear|drop|discard)\b",
    re.IGNORECASE,
)


def main() -> None:
    table = Table("message")
    with Backstory(":memory:", background=False) as store:
        memory = store.user("reader")
        for number, chat in enumerate(next(iter(written.lives(held_out=True))).chats):
            memory.add(chat.messages, conversation=f"c{number}", at=chat.at)
        memory.add(FACT, conversation="trip", at="2030-02-01")
        for _, [kind], text in written.sentences("forgetting/held_out"):
            [request] = memory.add(text, conversation="later", at="2030-02-08")
            store.catch_up()
            concerns = [concern for concern in memory.review() if concern.reason == "withheld"]
            withheld = {
                m.text for c in concerns for m in c.messages if m.origin == "user" and m.id != request.id
            }
            table.add((kind,), {"keywords": bool(_REMOVAL.search(text)), "Backstory": FACT in withheld})
            table.add((kind,), {"other messages withheld": len(withheld - {FACT})}, 1)
            memory.forget(request.id)
    table.show()


if __name__ == "__main__":
    main()
