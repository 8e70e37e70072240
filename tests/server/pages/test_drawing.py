from datetime import UTC, datetime
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from backstory import Receipt
from backstory.server.pages import chart, graph

NAMES = st.dictionaries(
    st.text("AWlme 京", min_size=1, max_size=16), st.integers(1, 500), min_size=1, max_size=36
)


@settings(max_examples=40)
@given(NAMES, st.randoms(use_true_random=False), st.sampled_from([0, 0.1, 1]))
def test_labels_stay_in_the_frame_and_never_overlap(names, random, density):
    links = {pair: random.randint(1, 9) for pair in combinations(names, 2) if random.random() < density}
    drawn = graph.of(names, links)
    for node in drawn.nodes:
        assert node.width / 2 <= node.x <= drawn.width - node.width / 2
        assert node.height / 2 <= node.y <= drawn.height - node.height / 2
    for a, b in combinations(drawn.nodes, 2):
        assert abs(a.x - b.x) >= (a.width + b.width) / 2 or abs(a.y - b.y) >= (a.height + b.height) / 2
    assert all((drawn.nodes[edge.one].name, drawn.nodes[edge.other].name) in links for edge in drawn.edges)


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(0, 10**8)), min_size=1, max_size=5))
def test_the_chart_has_room_for_every_figure_and_keeps_the_bars_readable(figures):
    at = datetime(2026, 1, 1, tzinfo=UTC)
    drawn = chart.of(
        [Receipt("r", "c", at, "openai", 10**6, sent, {}, 0, full, None) for sent, full in figures]
    )
    sent, full = map(max, zip(*figures, strict=True))
    assert drawn.panels[0].with_full and drawn.panels[0].top >= full
    assert sent <= drawn.panels[-1].top <= 12 * sent
