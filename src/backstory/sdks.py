"""The providers' own packages, `openai` and `anthropic`, and their clients."""

import importlib
from contextlib import suppress
from types import ModuleType
from typing import Any

from backstory.errors import InputError
from backstory.extras import extra


def package(name: str) -> ModuleType:
    with extra(name):
        return importlib.import_module(name)


def connect(sdk: ModuleType, base_url: str | None, api_key: str | None, **settings: Any) -> Any:
    # A local server needs no key, and the provider's own must not go to it from the environment.
    settings |= {"base_url": base_url, "api_key": api_key or ("none" if base_url else None)}
    if sdk.__name__ == "openai":
        with suppress(sdk.OpenAIError):
            return sdk.OpenAI(**settings)
    elif (client := sdk.Anthropic(**settings)).api_key or client.auth_token or client.credentials:
        return client
    raise InputError(
        f"{sdk.__name__} needs a key; set {sdk.__name__.upper()}_API_KEY, or give the URL of a local server"
    )


def reply_limit(sdk: ModuleType, client: Any) -> str:
    """The name of the limit on a reply. OpenAI's newer models refuse `max_tokens`; Ollama reads nothing else."""
    hosted = sdk.__name__ == "openai" and client.base_url.host.endswith(("openai.com", "azure.com"))
    return "max_completion_tokens" if hosted else "max_tokens"
