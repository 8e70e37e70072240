"""`Backstory` and `Memory`: they check arguments and wire the layers below together."""

from backstory.memory.backstory import Backstory
from backstory.memory.memory import Memory

__all__ = ["Backstory", "Memory"]
