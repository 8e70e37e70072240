"""Limits on how often a caller may ask."""


class Rates:
    """A token bucket for each caller, which holds a minute's worth. It keeps only when the bucket will be full."""

    def __init__(self) -> None:
        self._full_at: dict[str | None, float] = {}

    def wait(self, caller: str | None, per_minute: int, now: float) -> float:
        """Count a request and return 0, or return the seconds until there is room for one."""
        if not per_minute:
            return 0
        owed = max(self._full_at.get(caller, now) - now, 0) + 60 / per_minute
        if round(owed, 6) > 60:
            return owed - 60
        self._full_at[caller] = now + owed
        return 0
