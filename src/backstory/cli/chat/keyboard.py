"""Reads what the user types: with editing at a terminal, and line by line from a pipe."""

import sys
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output

from backstory.cli import output


class Keyboard:
    def __init__(self, commands: list[str]) -> None:
        self.live = sys.stdin.isatty()
        self.draft = ""
        """What the next prompt starts out with."""
        if self.live:
            keys = KeyBindings()
            keys.add("escape", "enter")(_new_line)
            # Its history is kept in memory only: a file would hold what was forgotten.
            self._session: PromptSession[str] = PromptSession(
                completer=WordCompleter(commands, sentence=True),
                complete_while_typing=False,
                reserve_space_for_menu=0,
                key_bindings=keys,
                output=create_output(always_prefer_tty=True),
            )

    def read(self, prompt: str) -> str:
        """Raises `EOFError` at the end of the input."""
        draft, self.draft = self.draft, ""
        return self._session.prompt([("bold", prompt)], default=draft) if self.live else input()

    def confirm(self, question: str) -> bool:
        output.say(f"{question} [y/N]", errors=True)
        return self.read("").strip().lower() in ("y", "yes")


def _new_line(event: Any) -> None:
    event.current_buffer.insert_text("\n")
