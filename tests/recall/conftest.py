import pytest

from backstory import Backstory
from backstory.store import segments

FILLER = [
    "The boiler engineer is coming on Monday to look at the pressure valve.",
    "I repotted the fern, and it already looks happier by the window.",
    "Our quarterly figures need another pass before the board sees them.",
    "That documentary about glaciers was slower than I expected.",
    "I keep forgetting to descale the kettle.",
    "The library has extended its opening hours.",
    "My neighbour is rebuilding a dry stone wall.",
    "I tried a lentil soup recipe with too much cumin.",
]


@pytest.fixture(params=["english", None], ids=["with a model", "words alone"])
def either(request, location):
    """A memory with a few everyday messages, with the default model and with none."""
    with Backstory(location, background=False, embeddings=request.param) as store:
        yield fill(store.user("mira"))


@pytest.fixture
def lived_in(memory):
    return fill(memory)


def fill(memory):
    for day, text in enumerate(FILLER, 1):
        memory.add(text, conversation=f"day {day}", at=f"2024-01-{day:02}")
    return memory


def stored(memory, kind):
    with memory._space.read() as tx:
        return [segments.read(tx, kind, extent) for extent in segments.extents(tx, kind)]
