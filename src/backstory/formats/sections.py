"""Cuts a document into sections, each with a place to cite. Joined, they are its text again."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from backstory.store.documents import Section

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SECTION_CHARACTERS = 20_000

_HEADING_CHARACTERS = 100
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_LINE_END = re.compile(r"\r\n?|\n")
_FRONT_MATTER = re.compile(r"---\r?\n(?:[\w \t#-].*\n){1,100}?---\r?\n")


def of_pages(name: str, pages: list[str]) -> list[Section]:
    return [
        section
        for number, page in enumerate(pages, 1)
        if page.strip()
        for section in _bounded(f"{name}, page {number}", page.strip() + "\n\n")
    ]


def of_markdown(name: str, text: str) -> list[Section]:
    sections: list[Section] = []
    trail: dict[int, str] = {}
    start = body = 0
    for begins, ends, level, heading in [*_headings(text), (len(text), 0, 0, "")]:
        # A heading with nothing under it joins the section that follows.
        if text[body:begins].strip() or not level:
            sections += _bounded(" › ".join([name, *filter(None, trail.values())]), text[start:begins])
            start = begins
        body = ends
        trail = {outer: words for outer, words in trail.items() if outer < level} | {level: heading}
    return sections


def _headings(text: str) -> Iterator[tuple[int, int, int, str]]:
    """Where each begins and ends, its level and its words."""
    skipped = match.end() if (match := _FRONT_MATTER.match(text)) else 0
    starts = [skipped, *(end.end() for end in _LINE_END.finditer(text, skipped)), len(text)]
    tokens = _parser().parse(text[skipped:])
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            words = " ".join(inline.content.split())[:_HEADING_CHARACTERS]
            yield starts[token.map[0]], starts[token.map[1]], int(token.tag[1]), words


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["heading", "lheading", "fence", "code", "list", "hr"]).disable("inline")


def _bounded(place: str, text: str) -> Iterator[Section]:
    start = 0
    while len(text) - start > SECTION_CHARACTERS:
        least, most = start + SECTION_CHARACTERS // 2, start + SECTION_CHARACTERS
        cuts = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, least, most)) >= 0)
        end = next(cuts, most)
        yield Section(place, text[start:end])
        start = end
    if start < len(text):
        yield Section(place, text[start:])
