"""Finds the dates that a text mentions, and resolves them against the day on which it was said."""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from backstory.text import false_dates

Days = tuple[date, date]

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_COUNTS = dict(zip([*_SMALL, *_TENS], [*range(1, 20), *range(20, 100, 10)], strict=True))
_COUNTS |= {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4}
_COUNTS |= dict(zip("一二三四五六七八九十", range(1, 11), strict=True)) | {"两": 2}
_VAGUE = ("couple", "few", "several")
_UNITS = {
    "天": "day",
    "日": "day",
    "周": "week",
    "週間": "week",
    "个月": "month",
    "ヶ月": "month",
    "年": "year",
}
_SHIFTS = {
    word: (shift, unit)
    for shift, unit, words in (
        (-3, "day", "大前天"),
        (
            -2,
            "day",
            "day before yesterday,前天,一昨日,anteayer,antes de ayer,vorgestern,altro ieri,позавчера,그저께",
        ),
        (-1, "day", "yesterday,last night,昨天,昨晚,昨日,ayer,gestern,ontem,ieri,вчера,어제"),
        (0, "day", "today,tonight,this morning,this afternoon,this evening,今天,今晚,今日,오늘"),
        (1, "day", "tomorrow,明天,明日,demain,domani,завтра,내일"),
        (2, "day", "day after tomorrow,后天,明後日,après-demain,apres-demain,послезавтра"),
        (3, "day", "大后天"),
        (-2, "week", "上上周"),
        (2, "week", "下下周,再来週"),
        (-2, "month", "上上个月"),
        (2, "month", "下下个月,再来月"),
        (-2, "year", "一昨年"),
        (2, "year", "再来年"),
        (-1, "week", "上周,先週"),
        (1, "week", "下周,来週"),
        (-1, "month", "上个月,先月"),
        (1, "month", "下个月,来月"),
        (-1, "year", "去年,昨年"),
        (1, "year", "明年,来年"),
    )
    for word in words.split(",")
}
_DIRECTIONS = {"last": -1, "past": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}

_MONTH = "(?P<month>" + "|".join([*_MONTHS, "sept", *(name[:3] for name in _MONTHS)]) + r")\b\.?"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)[0-9][0-9])\b"
_COUNT = (
    rf"(?:a )?(?P<count>[0-9]{{1,3}}|(?:{'|'.join(_TENS)})[ -]?(?:{'|'.join(_SMALL[:9])})|"
    rf"{'|'.join(word for word in _COUNTS if word.isascii())})(?: of)?"
)
_COUNT_WORD = re.compile("|".join(sorted(_COUNTS, key=len, reverse=True)))
_UNIT = "(?P<unit>day|weekend|week|month|year)s?"
_DIRECTION = "(?P<direction>this past|this coming|last|past|this|next)"
_WEEKDAY = "(?P<weekday>" + "|".join([*_WEEKDAYS, "tues", "thurs", "fri"]) + ")"


class DateMention(NamedTuple):
    phrase: str
    first: date
    last: date
    relative: bool
    """Whether it means nothing without the day on which it was said, and something definite with it."""


def mentions(text: str, said: date, *, backwards: bool = False) -> list[DateMention]:
    """The dates in `text`, in order. One with no year is the nearest, or with `backwards` the latest."""
    text = text.replace("İ", "I")  # The one letter whose lower case is longer, which would shift positions.
    lowered = _straightened(text.lower())
    present = TRIGGERS.intersection(_WORD.findall(lowered))
    if text.isascii() and not present:
        return []
    found: dict[int, tuple[int, DateMention | None]] = {}
    for triggers, pattern, resolve, relative in _FORMS:
        if not triggers.isdisjoint(present) if triggers else not text.isascii():
            for match in pattern.finditer(lowered):
                start, end = match.span()
                mention = None  # A phrase that is no date still hides those within it.
                titled = resolve is not _calendar and false_dates.in_title(text, start, end)
                if not titled and not false_dates.in_other_sense(lowered, start, end):
                    parts = match.groupdict()
                    definite = relative and parts.get("count") not in _VAGUE
                    with suppress(ValueError, OverflowError):  # Such as 31 June.
                        mention = DateMention(match[0], *resolve(parts, said, backwards), definite)
                found.setdefault(start, (end, mention))
    return list(_without_overlaps(found))


def describe(first: date, last: date) -> str:
    """A range of days, as briefly as is exact."""
    if first == last:
        return f"{first.day} {_month_and_year(first)}"
    if (first, last) == _year(first.year):
        return str(first.year)
    if (first, last) == _month(first.year, first.month):
        return _month_and_year(first)
    start = str(first.day) if (first.year, first.month) == (last.year, last.month) else describe(first, first)
    return f"{start} to {describe(last, last)}"


@lru_cache(4096)
def describe_day(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()][:3].title()} {describe(day, day)}"


def _month_and_year(day: date) -> str:
    return f"{_MONTHS[day.month - 1].title()} {day.year}"  # Not `strftime`, which follows the locale.


def _straightened(text: str) -> str:
    """With the keyboard's apostrophe, hyphen and space for the typographer's."""
    return text.replace("’", "'").replace("\u2010", "-").replace("\u2011", "-").replace("\xa0", " ")


def _without_overlaps(found: dict[int, tuple[int, DateMention | None]]) -> Iterator[DateMention]:
    reached = 0
    for start, (end, mention) in sorted(found.items()):
        if start >= reached:
            reached = end
            if mention:
                yield mention


def _month(year: int, month: int) -> Days:
    year, month = year + (month - 1) // 12, (month - 1) % 12 + 1
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def _year(year: int) -> Days:
    return date(year, 1, 1), date(year, 12, 31)


def _shifted(said: date, shift: int, unit: str) -> Days:
    """The calendar day, weekend, week, month or year that is `shift` of them from `said`."""
    if unit == "day":
        return said + timedelta(shift), said + timedelta(shift)
    if unit in ("week", "weekend"):
        monday = said + timedelta(7 * shift - said.weekday())
        return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)
    return _month(said.year, said.month + shift) if unit == "month" else _year(said.year + shift)


Parts = dict[str, str]


def _count(parts: Parts) -> int:
    return sum(_COUNTS[word] for word in _COUNT_WORD.findall(parts["count"])) or int(parts["count"])


def _named(parts: Parts, said: date, backwards: bool) -> Days:
    return _shifted(said, *_SHIFTS[parts["word"]])


def _ago(parts: Parts, said: date, backwards: bool) -> Days:
    unit = _UNITS.get(parts["unit"], parts["unit"])
    if unit == "week":
        day = said - timedelta(weeks=_count(parts))
        return day - timedelta(3), day + timedelta(3)
    return _shifted(said, -_count(parts), unit)


def _stretch(parts: Parts, said: date, backwards: bool) -> Days:
    days = {"day": 1, "week": 7, "weekend": 7, "month": 31, "year": 366}[parts["unit"]]
    return said - timedelta(days * (_count(parts) if parts["count"] else 1)), said


def _adjacent(parts: Parts, said: date, backwards: bool) -> Days:
    return _shifted(said, _DIRECTIONS[parts["direction"]], parts["unit"])


def _weekday(parts: Parts, said: date, backwards: bool) -> Days:
    ahead = [name[:3] for name in _WEEKDAYS].index(parts["weekday"][:3]) - said.weekday()
    direction = _DIRECTIONS.get(parts.get("direction", ""), -1)
    if direction:
        ahead = direction * ((direction * ahead) % 7 or 7)
    return _shifted(said, ahead, "day")


def _season(parts: Parts, said: date, backwards: bool) -> Days:
    month = _SEASONS[parts["season"]]
    if parts.get("year"):
        years = [int(parts["year"])]
    else:
        years = [said.year - 2, said.year - 1, said.year, said.year + 1]
    options = [(_month(year, month)[0], _month(year, month + 2)[1]) for year in years]
    return _choose(options, said, _DIRECTIONS.get(parts.get("direction", ""), 0), backwards)


def _calendar(parts: Parts, said: date, backwards: bool) -> Days:
    if not (name := parts.get("month")):
        return _year(int(parts["year"]))
    month = int(name) if name.isdigit() else [month[:3] for month in _MONTHS].index(name[:3]) + 1
    options = []
    for year in [int(parts["year"])] if parts.get("year") else range(said.year - 1, said.year + 2):
        with suppress(ValueError):  # Most years have no 29 February.
            day = date(year, month, int(parts.get("day") or 1))
            options.append((day, day) if parts.get("day") else _month(year, month))
    return _choose(options, said, _DIRECTIONS.get(parts.get("direction", ""), 0), backwards)


def _choose(options: list[Days], said: date, direction: int, backwards: bool) -> Days:
    if direction:
        options = [
            days for days in options if (days[1] < said if direction < 0 else days[0] > said)
        ] or options
    elif backwards:
        options = [days for days in options if days[0] <= said] or options
    return min(options, key=lambda days: max(days[0] - said, said - days[1]))


def _form(
    triggers: list[str], pattern: str, resolve: Callable[[Parts, date, bool], Days], *, relative: bool = False
) -> tuple[frozenset[str], re.Pattern[str], Callable[[Parts, date, bool], Days], bool]:
    """A pattern is tried on texts with one of its triggers or, if it has none, on those beyond ASCII."""
    return frozenset(triggers), re.compile(rf"\b(?:{pattern})" if triggers else pattern), resolve, relative


_WORD = re.compile(r"[a-z]{3,}|[0-9]{4}")
_MONTH_WORDS = [*_MONTHS, "sept", *(name[:3] for name in _MONTHS)]
_YEARS = [str(year) for year in range(1900, 2100)]
_SPACED = [word for word in _SHIFTS if word.isascii()]
_PERIODS = ["week", "weekend", "month", "year"]
_SEASON = f"(?P<season>{'|'.join(_SEASONS)})"
# Of two forms that match at one place, the earlier wins.
_FORMS = (
    _form(
        [_WORD.findall(word)[-1] for word in _SPACED],
        rf"(?P<word>{'|'.join(_SPACED)})\b",
        _named,
        relative=True,
    ),
    _form(
        [],
        f"(?P<word>{'|'.join(word for word in _SHIFTS if not word.isascii())})(?![а-я])",
        _named,
        relative=True,
    ),
    _form(["ago"], rf"{_COUNT} {_UNIT} ago\b", _ago, relative=True),
    _form(
        [],
        "(?<![0-9０-９一二两三四五六七八九十百千万零〇点.．~～〜])(?<![0-9][,/到至-])(?<![一二两三四五六七八九][到至])"
        f"(?P<count>[0-9]{{1,3}}|[一二两三四五六七八九十])(?P<unit>{'|'.join(_UNITS)})前",
        _ago,
        relative=True,
    ),
    _form(["last", "past"], rf"the (?:last|past) (?:{_COUNT} )?{_UNIT}\b(?! of)", _stretch),
    _form(
        _PERIODS,
        rf"(?<!the ){_DIRECTION} (?P<unit>weekend|week|month|year)\b(?! of)",
        _adjacent,
        relative=True,
    ),
    _form(
        [*_WEEKDAYS, "tues", "thurs", "fri"],
        rf"(?<!the ){_DIRECTION} {_WEEKDAY}\b(?! of)",
        _weekday,
        relative=True,
    ),
    _form(list(_SEASONS), rf"{_SEASON},? (?:of )?{_YEAR}", _season),
    _form(
        list(_SEASONS), rf"(?:{_DIRECTION}|(?:in|during|over) the) {_SEASON}\b(?!,? (?:of )?[12])", _season
    ),
    _form(_YEARS, rf"{_YEAR}[-/.](?P<month>[01]?[0-9])[-/.](?P<day>[0-3]?[0-9])(?![0-9])", _calendar),
    _form(
        [],
        "(?:(?P<year>[0-9]{4})[年년] ?)?(?P<month>[01]?[0-9])[月월] ?(?:(?P<day>[0-3]?[0-9])[日号일])?",
        _calendar,
    ),
    _form(_MONTH_WORDS, rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    _form(_MONTH_WORDS, rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?", _calendar),
    _form(_MONTH_WORDS, rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    _form(
        _MONTH_WORDS,
        rf"(?:(?P<direction>last|next)|in|during|of|since|early|late|mid)[ -]{_MONTH}"
        r"(?!,? (?:of |the )?[0-9])",
        _calendar,
    ),
    _form(_YEARS, rf"(?:in|during|of|since|year) {_YEAR}(?![-/.][0-9])", _calendar),
)
TRIGGERS = (
    frozenset[str]().union(*(triggers for triggers, *_ in _FORMS))
    | {
        word[:2]
        for word in [*_SHIFTS, "天前", "日前", "周前", "間前", "月前", "年前", "月", "월"]
        if word[0] > "\u2e80"
    }
    | {"вчера", "завтра", "позавчера", "послезавтра"}
)
"""A text with none of these words mentions no date."""
