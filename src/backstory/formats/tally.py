"""The running count of an import."""

from collections import Counter
from dataclasses import dataclass, field

from backstory.formats.results import Loaded, Skipped

_WARNINGS = 100


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    """By the names of `Loaded`'s fields."""
    conversations: set[int] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)

    def warn(self, text: str) -> None:
        self.warnings[text if len(self.warnings) < _WARNINGS else "there were more warnings"] = None

    def withhold(self, messages: int, reason: str = "capture is off for their space or conversation") -> None:
        if messages:
            self.counts["withheld"] += messages
            self.warn(f"some messages were not stored, because {reason}")

    def result(self) -> Loaded:
        return Loaded(
            len(self.conversations), **self.counts, skipped=tuple(self.skipped), warnings=tuple(self.warnings)
        )
