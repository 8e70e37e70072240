"""The model that a store is set to use, and the background job that makes its sentence vectors."""

import threading
import time
import warnings
from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from backstory import times
from backstory.errors import BackstoryWarning
from backstory.recall import passages, shelf
from backstory.recall.arrays import Array
from backstory.recall.endpoint import EmbeddingEndpoint, EmbeddingError
from backstory.recall.models import Local, Model, Remote
from backstory.store import jobs, sources
from backstory.store.jobs import Job
from backstory.store.segments import Extent
from backstory.store.spaces import Source, Space

_RETRY = timedelta(minutes=10)
_REST_SECONDS = 30
_SEQS_PER_STEP = 256
_PASSAGES_PER_STEP = 64
_PASSAGES_PER_SOURCE = 256


def embeds(source: Source) -> bool:
    """Replies and tool output are most of the text and seldom the evidence; their words still find them."""
    return source.kind != "message" or source.origin not in ("assistant", "tool")


class Embedder:
    def __init__(self, setting: str | EmbeddingEndpoint | None) -> None:
        self._setting = setting
        self._model: Model | None = None
        self._failure: str | None = None
        self._loading = threading.Lock()
        self._warned = False
        self._resting_until = 0.0

    def model(self, *, retry: bool = False) -> Model | None:
        """None if there is to be none, or it cannot be had. Only background work waits for a second try."""
        if self._model or self._setting is None or (self._failure and not retry):
            return self._model
        with self._loading:
            if not self._model and (retry or not self._failure):
                try:
                    setting = self._setting
                    self._model = Local(setting) if isinstance(setting, str) else Remote(setting)
                except EmbeddingError as error:
                    self._failure = str(error)
                    self._warn(error)
            return self._model

    def vectors(self, texts: list[str]) -> tuple[Array, float] | None:
        """Sentence vectors for a caller who is waiting, with the model's baseline; None if there are none."""
        model = self.model()
        if not model or not model.recipe or time.monotonic() < self._resting_until:
            return None
        try:
            return model.sentences(texts, patient=False), model.baseline
        except EmbeddingError as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            self._warn(error)
            return None

    def run(self, space: Space, job: Job) -> None:
        """Carry on from wherever the vectors reach, which is the start if they are another model's."""
        model = self.model(retry=True)
        if not model:
            raise jobs.PostponedError(self._failure or "no model is set", times.now() + _RETRY)
        with space.read() as tx:
            epoch, reach = tx.epoch, shelf.vectors_reach(tx, model.recipe) if model.recipe else job.last
            through = min(job.last, reach + _SEQS_PER_STEP)
            pending = sources.scan(tx, reach + 1, through)
        seqs: list[int] = []
        texts: list[str] = []
        for source in filter(embeds, pending):
            if len(texts) >= _PASSAGES_PER_STEP:
                through = source.seq - 1
                break
            texts += _texts(source)
            seqs += [source.seq] * (len(texts) - len(seqs))
        vectors = model.sentences(texts) if texts else np.zeros((0, 0), np.int8)
        with space.write(create=False) as tx:
            # If something was forgotten meanwhile, or another worker got here first, the step is done again.
            stands = bool(model.recipe) and shelf.vectors_reach(tx, model.recipe or "") == reach
            if stands and tx.epoch == epoch and through > reach:
                extent = Extent(reach + 1, through, model.recipe or "")
                shelf.add_vectors(tx, extent, np.array(seqs, np.int64), vectors)
                reach = through
            jobs.advance(tx, job, reach)

    def _warn(self, error: EmbeddingError) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(f"{error}. Recall works on words alone meanwhile.", BackstoryWarning, stacklevel=2)


def _texts(source: Source) -> Iterator[str]:
    for start, end in passages.spans(source.text)[:_PASSAGES_PER_SOURCE]:
        yield f"{source.place}\n{source.text[start:end]}" if source.place else source.text[start:end]
