"""Language models to pass as `Backstory(llm=...)`. Any callable from chat messages to a string will do too."""

import importlib
import threading
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from backstory.errors import InputError, ModelError
from backstory.extras import extra
from backstory.notes.llm import ANSWER_TOKENS
from backstory.records import Completion, Json

__all__ = ["Anthropic", "OpenAI", "Scripted"]

# Jobs retry with their own backoff, and a call must end well within a job's lease.
_CLIENT_DEFAULTS = {"max_retries": 0, "timeout": 300.0}


class OpenAI:
    """OpenAI, or any server that speaks Chat Completions: Ollama, llama.cpp, vLLM.

    `options` go into every request, such as `reasoning_effort`. Give `client` to configure the SDK yourself.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        **options: Any,
    ) -> None:
        self._sdk = _sdk("openai")
        if client is None and base_url:
            # A local server needs no key, and OpenAI's own must not go to it from the environment.
            api_key = api_key or "none"
        try:
            self._client = client or self._sdk.OpenAI(base_url=base_url, api_key=api_key, **_CLIENT_DEFAULTS)
        except self._sdk.OpenAIError:
            raise InputError(
                "OpenAI needs api_key or OPENAI_API_KEY, or the base_url of a local server"
            ) from None
        # OpenAI's newer models refuse `max_tokens`, and Ollama reads nothing else.
        limit = (
            "max_completion_tokens"
            if self._client.base_url.host.endswith(("openai.com", "azure.com"))
            else "max_tokens"
        )
        self._options = {"model": model, limit: ANSWER_TOKENS} | options

    def __call__(self, messages: list[Json]) -> Completion:
        response = _create(
            self._sdk, self._client.chat.completions.create, self._options | {"messages": messages}
        )
        if not getattr(response, "choices", None):
            raise ModelError("the provider's response had no answer in it")
        choice, usage = response.choices[0], response.usage
        return Completion(
            choice.message.content or "", usage and usage.total_tokens, choice.finish_reason == "stop"
        )


class Anthropic:
    """Anthropic's Messages API. The arguments are as for `OpenAI`."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        **options: Any,
    ) -> None:
        self._sdk = _sdk("anthropic")
        if client is None and base_url:
            api_key = api_key or "none"
        self._client = client or self._sdk.Anthropic(base_url=base_url, api_key=api_key, **_CLIENT_DEFAULTS)
        if client is None and not (self._client.api_key or self._client.auth_token):
            raise InputError(
                "Anthropic needs api_key or ANTHROPIC_API_KEY, or the base_url of a local server"
            )
        self._options = {"model": model, "max_tokens": ANSWER_TOKENS} | options

    def __call__(self, messages: list[Json]) -> Completion:
        request = self._options | {
            "messages": [message for message in messages if message["role"] != "system"]
        }
        if system := "\n\n".join(message["content"] for message in messages if message["role"] == "system"):
            request["system"] = system
        response = _create(self._sdk, self._client.messages.create, request)
        text = "".join(block.text for block in response.content if block.type == "text")
        used = response.usage.input_tokens + response.usage.output_tokens
        return Completion(text, used, response.stop_reason == "end_turn")


class Scripted:
    """For tests: gives these answers in turn, and then repeats the last. An exception among them is raised.

    `requests` has the messages of every call so far.
    """

    def __init__(self, answers: Iterable[str | Completion | Exception | Callable[[list[Json]], str]]) -> None:
        self._answers = [answers] if isinstance(answers, str) else list(answers)
        if not self._answers:
            raise InputError("a scripted model needs at least one answer")
        self._lock = threading.Lock()
        self.requests: list[list[Json]] = []

    def __call__(self, messages: list[Json]) -> str | Completion:
        with self._lock:
            answer = self._answers[min(len(self.requests), len(self._answers) - 1)]
            self.requests.append(messages)
        if isinstance(answer, Exception):
            raise answer
        return answer(messages) if callable(answer) else answer


def _sdk(name: str) -> ModuleType:
    with extra(name):
        return importlib.import_module(name)


def _create(sdk: ModuleType, create: Callable[..., Any], request: Json) -> Any:
    """A provider's error may quote the request or the key, and a job's error is stored, so only its kind is kept."""
    try:
        return create(**request)
    except sdk.APIStatusError as error:
        raise ModelError(f"the provider answered with status {error.status_code}") from error
    except sdk.APIError as error:
        raise ModelError(f"the provider did not answer ({type(error).__name__})") from error
