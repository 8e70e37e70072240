"""Turns bytes into text."""

from collections.abc import Iterator

from backstory.errors import InputError
from backstory.formats.items import Caution

# Unicode, and what Windows saves in. With every code page to choose from, short Western texts are misread.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp932", "cp949", "cp950", "gb18030"),
]


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError("it is not text in an encoding that can be recognised; save it as UTF-8")
    return text.removeprefix("\ufeff"), match.encoding


def cautions(place: str, encoding: str) -> Iterator[Caution]:
    if not encoding.startswith("utf"):
        yield Caution(f"{place} was read as {encoding}; if its letters look wrong, save it as UTF-8")
