"""Reads what the user types: with editing at a terminal, and line by line from a pipe."""

import sys
from collections.abc import Callable
from typing import Any

from backstory.cli import output

_Reader = Callable[[str, str], str]
"""From a prompt and a draft to the line that was typed."""


class Keyboard:
    def __init__(self, commands: list[str]) -> None:
        self.live = sys.stdin.isatty()
        self.draft = ""
        """What the next prompt starts out with."""
        self._read: _Reader = _terminal(commands) if self.live else lambda prompt, draft: input()

    def read(self, prompt: str) -> str:
        """Raises `EOFError` at the end of the input."""
        draft, self.draft = self.draft, ""
        return self._read(prompt, draft)

    def confirm(self, question: str) -> bool:
        output.say(f"{question} [y/N]", errors=True)
        return self.read("").strip().lower() in ("y", "yes")


def _terminal(commands: list[str]) -> _Reader:
    try:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.completion import WordCompleter
        from prompt_toolkit.key_binding import KeyBindings
        from prompt_toolkit.output import create_output
    except ImportError:  # The provider's SDK was installed by itself.
        output.say("For line editing and pasting, run: pip install prompt-toolkit", "dim", errors=True)
        return _unedited

    keys = KeyBindings()
    keys.add("escape", "enter")(_new_line)
    # Its history is kept in memory only: a file would hold what was forgotten.
    session: PromptSession[str] = PromptSession(
        completer=WordCompleter(commands, sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        key_bindings=keys,
        output=create_output(always_prefer_tty=True),
    )
    return lambda prompt, draft: session.prompt([("bold", prompt)], default=draft)


def _unedited(prompt: str, draft: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return input()


def _new_line(event: Any) -> None:
    event.current_buffer.insert_text("\n")
