"""The body of a client's request, read through its dialect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from backstory.chat.dialects import Dialect, Held
from backstory.records import Json

_WINDOWED = ("tools", "systemInstruction", "system_instruction")
_NOT_THE_USER = (None, "system", "developer", "assistant", "tool", "function")


@dataclass(frozen=True)
class ChatRequest:
    """Any field may be missing or of the wrong type. Refusing that is left to the provider."""

    dialect: Dialect
    body: Json
    path: str = ""
    """Of its URL."""

    @property
    def model(self) -> str:
        return self.dialect.model(self.body, self.path)

    @property
    def streamed(self) -> bool:
        return self.dialect.is_streamed(self.body, self.path)

    @cached_property
    def messages(self) -> list[Any]:
        return self.dialect.messages(self.body)

    @property
    def system(self) -> Any:
        return self.dialect.system(self.body)

    @property
    def tools(self) -> Any:
        return self.dialect.tools(self.body)

    @property
    def parameters(self) -> Json:
        """The model, and all else that a window does not hold."""
        apart = ("model", self.dialect.messages_field, self.dialect.system_field, *_WINDOWED)
        rest = {name: value for name, value in self.body.items() if name not in apart}
        return ({"model": self.model} if self.model else {}) | rest

    @property
    def held(self) -> Held | None:
        return self.dialect.held(self.body)

    @property
    def has_user(self) -> bool:
        """Whether a user may have spoken, here or in history that the provider holds."""
        if self.held:
            return bool(self.messages)
        return any(not isinstance(m, dict) or m.get("role") not in _NOT_THE_USER for m in self.messages)

    def having(self, messages: list[Any], system: Any = None) -> "ChatRequest":
        """This request with other messages and, if one is given, another system prompt."""
        changes: Json = {} if messages == self.messages else self.dialect.with_messages(self.body, messages)
        if self.dialect.system_field and system not in (None, self.system):
            changes[self.dialect.system_field] = system
        return self.updated(changes)

    def updated(self, fields: Json) -> "ChatRequest":
        return replace(self, body=self.body | fields) if fields else self


def texts(content: Any) -> list[str]:
    """The text blocks of a message's content."""
    if not isinstance(content, list):
        return [content] if isinstance(content, str) else []
    return [
        block["text"] for block in content if isinstance(block, dict) and isinstance(block.get("text"), str)
    ]
