"""Charts as plain SVG."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import ceil, floor, log10

from backstory.probes.results import Row

# Okabe and Ito's palette, with grey for black, which readers with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
_LEFT, _TOP, _BOTTOM, _WIDTH = 80, 50, 310, 640
_STEPS = 4
_LINE = 18


def shares(title: str, axis: str, rows: Sequence[Row]) -> str:
    """Bars with their intervals: a group for each point, a colour for each series."""
    series = list(dict.fromkeys(row.series for row in rows))
    points = list(dict.fromkeys(row.point for row in rows))
    group = max(_WIDTH / len(points), 7 * max(map(len, points)), 10 * len(series))
    bar = group * 0.8 / len(series)
    marks = [_text(_LEFT + group * (at + 0.5), _BOTTOM + _LINE, point) for at, point in enumerate(points)]
    for row in rows:
        number = series.index(row.series)
        x = _LEFT + group * (points.index(row.point) + 0.1) + bar * number
        height = max(_BOTTOM - _y(row.share), 2)  # A share of nothing still shows its colour.
        marks += [
            f'<rect x="{x:.1f}" y="{_BOTTOM - height:.1f}" width="{bar * 0.9:.1f}" height="{height:.1f}" '
            f'fill="{_colour(number)}"><title>{row.hits} of {row.trials}</title></rect>',
            f'<path d="M{x + bar * 0.45:.1f} {_y(row.low):.1f}V{_y(row.high):.1f}" stroke="#333"/>',
        ]
    scale = [f"{step / _STEPS:.0%}" for step in range(_STEPS + 1)]
    return _frame(f"{title}, with 95% intervals", axis, scale, series, marks, group * len(points))


def curves(title: str, axis: str, series: Mapping[str, Sequence[float]]) -> str:
    """A line for each series, from nothing at step 0. All have the same number of steps."""
    steps = len(next(iter(series.values())))
    highest = max(*(max(values) for values in series.values()), _STEPS)
    unit = 10 ** floor(log10(highest / _STEPS))
    rise = ceil(highest / _STEPS / unit) * unit
    ticks = range(0, steps + 1, ceil(steps / 12))
    marks = [_text(_LEFT + _WIDTH * tick / steps, _BOTTOM + _LINE, f"{tick:,}") for tick in ticks]
    for number, values in enumerate(series.values()):
        path = " ".join(
            f"{_LEFT + _WIDTH * step / steps:.1f},{_y(value / rise / _STEPS):.1f}"
            for step, value in enumerate([0, *values])
        )
        marks.append(f'<polyline points="{path}" fill="none" stroke="{_colour(number)}" stroke-width="2"/>')
    return _frame(
        title, axis, [f"{rise * step:,}" for step in range(_STEPS + 1)], list(series), marks, _WIDTH
    )


def _frame(
    title: str, axis: str, scale: Sequence[str], legend: Sequence[str], marks: Iterable[str], width: float
) -> str:
    below = _BOTTOM + 3 * _LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + width + 30:.0f}" '
        f'height="{below + _LINE * (len(legend) + 1)}" font-family="sans-serif" font-size="12" role="img">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(_LEFT, 28, title, "start", 15),
        _text(_LEFT + width / 2, _BOTTOM + 2 * _LINE + 2, axis),
    ]
    for step, label in enumerate(scale):
        y = _y(step / _STEPS)
        parts += [
            f'<path d="M{_LEFT} {y}h{width:.0f}" stroke="#ddd"/>',
            _text(_LEFT - 8, y + 4, label, "end"),
        ]
    for number, name in enumerate(legend):
        y = below + _LINE * number
        parts.append(f'<rect x="{_LEFT}" y="{y}" width="12" height="12" fill="{_colour(number)}"/>')
        parts.append(_text(_LEFT + _LINE, y + 10, name, "start"))
    return "\n".join([*parts, *marks, "</svg>\n"])


def _y(share: float) -> float:
    return _BOTTOM - share * (_BOTTOM - _TOP)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _text(x: float, y: float, text: str, anchor: str = "middle", size: int = 12) -> str:
    shown = escape("".join(filter(str.isprintable, text)))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{shown}</text>'
