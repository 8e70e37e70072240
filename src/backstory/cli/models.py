"""How flags name a model: `openai:MODEL`, `anthropic:MODEL`, or either with `@URL` for another server."""

import os
from typing import Any, NamedTuple

from backstory import InputError, providers

SPELLINGS = "openai:MODEL, anthropic:MODEL, MODEL@URL or anthropic:MODEL@URL"

_PROVIDERS: dict[str, type[providers.OpenAI | providers.Anthropic]] = {
    "openai": providers.OpenAI,
    "anthropic": providers.Anthropic,
}


class Choice(NamedTuple):
    provider: str
    model: str
    url: str | None

    @property
    def api_key(self) -> str | None:
        """For the server at `url`. A provider's own key is left to its SDK."""
        return os.environ.get("BACKSTORY_LLM_API_KEY") if self.url else None

    def llm(self, **options: Any) -> providers.OpenAI | providers.Anthropic:
        return _PROVIDERS[self.provider](self.model, base_url=self.url, api_key=self.api_key, **options)


def choice(setting: str, flag: str, *, protocol: str = "openai") -> Choice:
    """`protocol` is that of a server that is named by its URL alone."""
    name, url = split(setting)
    provider, _, model = name.partition(":")
    if provider not in _PROVIDERS:
        provider, model = protocol, name if url else ""
    if not model:
        raise InputError(f"{flag} is {setting!r}; give {SPELLINGS}")
    return Choice(provider, model, url)


def split(setting: str) -> tuple[str, str | None]:
    """`MODEL@URL` in its parts. A model's own name may hold an `@`."""
    name, at, rest = setting.partition("@http")
    return name, f"http{rest}" if at else None
