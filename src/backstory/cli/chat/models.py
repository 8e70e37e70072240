"""Streams a reply from a provider, through its own SDK."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from backstory.errors import InputError, ModelError
from backstory.extras import extra
from backstory.records import DialectName, Json
from backstory.window import streams

# Anthropic has no default, and its models' thinking counts against this.
_ANTHROPIC_REPLY_TOKENS = 16_000


class Reply(NamedTuple):
    body: Json
    text: str
    truncated: bool


@dataclass(frozen=True)
class Model:
    name: str
    dialect: DialectName
    _sdk: ModuleType
    _create: Callable[..., Any]
    _options: Json

    def reply(self, request: Json, show: Callable[[str], None]) -> Reply:
        """`show` gets each piece of text as it comes."""
        import httpx2  # Either SDK brings it.

        events, pieces = [], []
        try:
            with self._create(model=self.name, stream=True, **self._options, **request) as stream:
                for event in stream:
                    events.append(event.to_dict(mode="json", warnings=False))
                    if error := streams.failure(events[-1]):
                        raise ModelError(f"the provider reported an error: {error.get('message')}")
                    if piece := _text(events[-1]):
                        pieces.append(piece)
                        show(piece)
        except self._sdk.APIConnectionError as error:
            raise ModelError(
                f"{error.request.url.netloc.decode()} did not answer; check the URL, and that it is running"
            ) from None
        except self._sdk.APIError as error:
            raise ModelError(f"the provider reported an error: {error.message}") from None
        except (httpx2.RequestError, ValueError):
            events.clear()
        if (body := streams.join(self.dialect, events)) is None:
            raise ModelError("the reply broke off before its end; try again")
        return Reply(body, "".join(pieces), _truncated(body))


def named(setting: str, dialect: DialectName | None, max_tokens: int | None) -> Model:
    """`setting` is written as for `--llm`."""
    name, at, address = setting.partition("@http")
    if at:
        provider = "anthropic" if dialect == "anthropic" else "openai"
        # The provider's own key must not go to another server from the environment.
        access = {"base_url": f"http{address}", "api_key": os.environ.get("BACKSTORY_LLM_API_KEY") or "none"}
    else:
        provider, _, name = setting.partition(":")
        access = {}
    if provider not in ("openai", "anthropic") or not name:
        raise InputError(
            f"--model is {setting!r}; give openai:MODEL, anthropic:MODEL, or MODEL@URL for another server"
        )
    dialect = dialect or ("anthropic" if provider == "anthropic" else "openai")
    if (dialect == "anthropic") != (provider == "anthropic"):
        raise InputError(f"{provider} does not speak the dialect {dialect!r}; leave out --dialect")
    with extra(provider):
        sdk = importlib.import_module(provider)
    variables = (
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN") if provider == "anthropic" else ("OPENAI_API_KEY",)
    )
    if not access and not any(map(os.environ.get, variables)):
        raise InputError(f"{provider} needs a key; set {variables[0]}")

    options: Json
    if dialect == "anthropic":
        options = {
            "max_tokens": max_tokens or _ANTHROPIC_REPLY_TOKENS,
            "cache_control": {"type": "ephemeral"},
        }
        return Model(name, dialect, sdk, sdk.Anthropic(**access).messages.create, options)
    client = sdk.OpenAI(**access)
    if dialect == "responses":
        create, options, limit = client.responses.create, {"store": False}, "max_output_tokens"
    else:
        create, options = client.chat.completions.create, {"stream_options": {"include_usage": True}}
        limit = "max_tokens" if access else "max_completion_tokens"  # Ollama reads only the older name.
    return Model(name, dialect, sdk, create, options | ({limit: max_tokens} if max_tokens else {}))


def _text(event: Json) -> str | None:
    match event:
        case (
            {"choices": [{"delta": {"content": str(text)} | {"refusal": str(text)}}]}
            | {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}
            | {"delta": {"type": "text_delta", "text": str(text)}}
        ):
            return text
    return None


def _truncated(body: Json) -> bool:
    match body:
        case (
            {"choices": [{"finish_reason": "length"}]}
            | {"status": "incomplete"}
            | {"stop_reason": "max_tokens"}
        ):
            return True
    return False
