"""Takes off what clients put around a person's words: clocks, metadata, reminders, instruction files and templates.

These are known by their wording or their shape. `boilerplate.py` finds the rest, by their repetition.
Whatever a person may have pasted stays.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Texts that a program wrote from start to end.
_PROMPT = re.compile(
    r"""\s*+(?:
      (?:CRITICAL:\ Respond\ with\ TEXT\ ONLY                                               # Claude Code
        | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
        | Caveat:\ The\ messages\ below\ were\ generated | Base\ directory\ for\ this\ skill: | Stop\ hook\ feedback:
        | \[SUGGESTION\ MODE:)
    | (?:You\ are\ performing\ a\ CONTEXT\ CHECKPOINT | Another\ language\ model\ started\ to\ solve)  # Codex
    | (?:Called\ the\ \w+\ tool\ with\ the\ following\ input | <file>\n\d+\| | <path>[^<\n]*</path>\s*<type>  # opencode
        | The\ following\ tool\ was\ executed\ by\ the\ user | Continue\ if\ you\ have\ next\ steps)
    | (?:I\ have\ \*added\ these\ files\ to\ the\ chat\* | Here\ are\ summaries\ of\ some\ files\ present  # Aider
        | Here\ are\ some\ READ\ ONLY\ files | I\ am\ not\ sharing\ any\ files\ that\ you\ can\ edit)
    | (?:\[ERROR\]\ You\ did\ not\ use\ a\ tool | \#\ (?:TODO\ LIST|task_progress)\ [A-Z]{5})  # Cline
    | This\ is\ the\ (?:Gemini\ CLI|Qwen\ Code)\.\ We\ are\ setting\ up
    | (?:Read\ HEARTBEAT\.md\ if | A\ new\ session\ was\ started\ via\ /new | Pre-compaction\ memory\ flush)  # OpenClaw
    | (?=.{300})[^\n]{0,200}\b(?:[Ss]ummar[yi]\w*|prompt\ for\ continuing)\b[^.\n]{0,40}    # Any compaction
        \b(?:the|this|our)\ conversation\ (?:so\ far|above|history\ above)
    )""",
    re.VERBOSE | re.DOTALL,
)
# Templates: how each opens, and what comes last before the person's words.
_TEMPLATES = [
    (re.compile(opening, re.DOTALL), re.compile(marker, re.MULTILINE))
    for opening, marker in (
        (r"# \w+\.md instructions", r"^</INSTRUCTIONS>"),
        (r"# (?:Context from my IDE setup|Files mentioned by the user):", r"^## My request(?: for \w+)?:"),
        (r"\[Chat messages since your last reply", r"^\[Current message - respond to this\]"),
        (r"### Task:(?=.*</(?:context|chat_history)>)", r"</context>"),  # Open WebUI
        (
            r"(?:Context information is below|Use the following (?:pieces of )?(?:retrieved )?context)"
            r"(?=.*\n\s{0,20}(?:Query|Question):)",
            r"^[ \t]*(?:Query|Question):",
        ),
        # Cline and its forks send tools' results as the user's, and the person's replies as tools' results.
        (
            r"\[(?:TASK RESUMPTION\]|(?:attempt_completion|ask_followup_question|plan_mode_respond)\b)",
            r"^(?=<(?:feedback|answer|user_message)>)",
        ),
        (
            r"\[[a-z_]+(?: for [^\n]{1,300})?\] Result:",
            r"^(?=<feedback>(?<=following feedback:\n<feedback>))",
        ),
    )
]
_TEMPLATE = re.compile("|".join(opening.pattern for opening, _ in _TEMPLATES), re.DOTALL)
_TEMPLATE_END = re.compile(r"\n[ \t]*(?:Helpful )?Answer:\s*\Z")
_ATTACHED = "\n--- Content from referenced files ---"

_BLOCK = re.compile(
    r"^[ \t]*(?P<fence>```|~~~)|(?:^[ \t]*|(?<=>)[ \t]*|(?=<system-reminder>))"
    r"<(?P<tag>[A-Za-z][\w:-]{0,60})(?:\s[^<>]{0,500})?>",
    re.MULTILINE,
)
_MOST_BLOCKS = 200
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CLIENTS_NAMES = frozenset(
    """aborted additional attached bash caveat clock command context ctx current cwd datetime details editor env
    environment git hook ide info instruction instructions memories memory meta metadata notification open
    persona preamble profile reminder reminders retrieved rules runtime session skill skills state system
    timestamp workspace""".split()
)
# Alone, these are as likely to be a pasted document's.
_PLAIN_NAMES = frozenset("command current details editor info meta open profile state".split())
_SPEECH_NAMES = frozenset(
    "answer feedback human inbound incoming input message msg prompt query question request task user utterance".split()
)
_PASTE_NAMES = frozenset(
    "article code data doc document email error log mail output paste pasted snippet".split()
)

_CLOCK = r"\d{1,2}:\d\d"
_FIELD = (
    r"(?:channel|chat|client|conversation|device|group|guild|locale|message|msg|platform|sender|session|thread|"
    r"time ?zone|timestamp|ts|tz|user|workspace|cwd|(?:current|local|today's) (?:date|time)|received|sent)"
)
_KEY = re.compile(r"""^[ \t*-]*([A-Za-z][\w' -]{0,30})[:=]|"([\w -]{1,40})"\s*:""", re.MULTILINE)
_METADATA_KEY = re.compile(rf"(?:^| )(?:{_FIELD}|from|time|date|source|username|mentioned|surface)(?: |$)")
_LABEL = (
    r"(?=[^\n]{0,140}+\n)"
    r"[^\n`{]{0,80}\b(?i:metadata|untrusted|(?:conversation|chat|sender|message) (?:info|context))\b[^\n`{]{0,40}"
)
_FENCED = r"```\w*\n(?:[^`]|`(?!``)){0,20000}+```"
_OBJECT = r"\{[^\n]{0,2000}\}(?=\n|\Z)|\{\n(?:[ \t\"][^\n]*\n){1,60}\}"
_STAMP = (
    rf"\[(?:[^\[\]\n]{{0,200}}{_CLOCK}|(?i:{_FIELD}|from|via|media attached)(?:[ _]?\w{{1,12}})?[:=]"
    r"|(?:Telegram|WhatsApp|Discord|Slack|Signal|iMessage|Matrix|cron)[ :]|Request interrupted by user)"
    r"[^\[\]\n]{0,300}\](?!\()"
)
_CLOCK_LINE = (
    rf"(?i:(?:the )?(?:current|local|today's) (?:local )?(?:date|time)[a-z /&]{{0,12}}(?::| is))[^\n]{{0,40}}"
    rf"(?:{_CLOCK}|\d{{4}})(?:[^\n.?]|\.\d){{0,60}}\.?(?=\n|\Z)"
)
_HEADER = re.compile(
    rf"""(?:{_LABEL}\n\s*(?:{_FENCED}|{_OBJECT})|{_CLOCK_LINE}|System: {_STAMP}[^\n]*"""
    rf"""|(?:{_STAMP}|\((?=[^()\n]{{0,40}}\d{{4}})[^()\n]{{0,40}}{_CLOCK}[^()\n]{{0,30}}\)"""
    rf"""|\d{{4}}-\d\d-\d\dT{_CLOCK}[\d:.+Z-]*)(?!\s*\[?(?:ERROR|WARN|INFO|DEBUG|FATAL))"""
    r"""(?: [^\n:()]{1,40} \([@+]?[\w:]{3,30}\):| ?[:|-](?= ))?)\s*"""
)
_FIELDS = re.compile(
    rf"(?:{_FENCED}|{_OBJECT}|(?:---\n)?(?:[A-Za-z][\w' -]{{0,30}}[:=][^\n]{{1,120}}\n){{2,20}}(?:---+\n|(?=\n)))\s*"
)
_FOOTER = re.compile(rf"\n(?:{_LABEL}\n\s*(?:{_FENCED}|{_OBJECT})|{_CLOCK_LINE}|{_STAMP})\Z")
_FOOTER_CHARACTERS = 2_000
_LOG_LINE = re.compile(rf"\n[\[(]?[^\n\])]{{0,24}}{_CLOCK}[^\n\])]{{0,24}}[\])Z] +\w")
_POINTS_AT_IT = re.compile(
    r"\b(?:json|ya?ml|xml|payload|webhook|schema|pars(?:e|es|ing)|above|"
    r"th(?:is|at|ese) (?:\w+ )?(?:body|object|config|response|request|event|block|fields?|snippet|data|tags?))\b",
    re.IGNORECASE,
)


class _Block(NamedTuple):
    start: int
    end: int
    tag: str
    content: str


def unwrap(parts: Iterable[str]) -> str:
    """The person's words in a message, given its text blocks. A message with no wrapper comes back unchanged."""
    parts = list(parts)
    whole = "\n".join(parts)
    if _is_bare(whole):
        return whole
    text = "\n".join(part for part in parts if not _PROMPT.match(part)).partition(_ATTACHED)[0].strip()
    for _ in range(4):  # Wrappers nest, as when a gateway passes a message to an agent.
        before, text = text, _without_edges(_without_tags(_without_template(text)))
        if text == before:
            break
    return whole if text == whole.strip() else "" if _PROMPT.match(text) else text


def _is_bare(text: str) -> bool:
    """A quick test, which most messages pass: one line, with no tag, that opens as no wrapper does."""
    if "\n" in text or "</" in text:
        return False
    return not (_PROMPT.match(text) or _TEMPLATE.match(text := text.strip()) or _HEADER.match(text))


def _without_template(text: str) -> str:
    if not _TEMPLATE.match(text):
        return text
    marker = next(marker for opening, marker in _TEMPLATES if opening.match(text))
    ends = [match.end() for match in marker.finditer(text)]
    return _TEMPLATE_END.sub("", text[ends[-1] :]).strip() if ends else ""


def _without_tags(text: str) -> str:
    if "</" not in text:
        return text
    blocks = list(_blocks(text))
    free = _without_edges(_outside(text, blocks))
    spoken = [block for block in blocks if _is_speech(block.tag)]
    if spoken and not free:
        pasted = [block for block in blocks if not _PASTE_NAMES.isdisjoint(_name_parts(block.tag))]
        kept = sorted({*spoken, *pasted})
        return "\n".join(b.content.strip() if b in spoken else text[b.start : b.end] for b in kept)
    guess = bool(free) and not _points_at_a_paste(free)
    return _outside(text, [block for block in blocks if _is_clients(block, text, guess)])


def _blocks(text: str) -> Iterator[_Block]:
    """The outermost tagged blocks that start a line, outside code fences."""
    position = 0
    for _ in range(_MOST_BLOCKS):
        if not (opening := _BLOCK.search(text, position)):
            return
        closing = f"\n{opening['fence']}" if opening["fence"] else f"</{opening['tag']}>"
        end = text.find(closing, opening.end())
        position = opening.end() if end < 0 else end + len(closing)
        if opening["tag"] and end >= 0:
            yield _Block(opening.start(), position, opening["tag"], text[opening.end() : end])


def _outside(text: str, blocks: list[_Block]) -> str:
    bounds = zip([0, *(b.end for b in blocks)], [*(b.start for b in blocks), len(text)], strict=True)
    return "\n".join(piece for start, end in bounds if (piece := text[start:end].strip()))


def _name_parts(name: str) -> list[str]:
    return [part.lower() for part in _NAME_PART.findall(name)]


def _is_speech(tag: str) -> bool:
    parts = _name_parts(tag)
    return not _SPEECH_NAMES.isdisjoint(parts) and _CLIENTS_NAMES.isdisjoint({*parts} - {"current"})


def _is_clients(block: _Block, text: str, guess: bool) -> bool:
    """A name such as `system-reminder` settles it. A less telling one counts only if we may `guess`."""
    parts = _name_parts(block.tag)
    named = not _CLIENTS_NAMES.isdisjoint(parts) and not _is_speech(block.tag)
    if named and len(parts) > 1 and ":" not in block.tag and not block.tag[0].isupper():
        return True
    if text[max(block.start - 4, 0) : block.start].rstrip().endswith(":"):  # The person introduces it.
        return False
    if len(parts) == 1:
        return guess and named and parts[0] not in _PLAIN_NAMES
    return guess and "_" in block.tag and _PASTE_NAMES.isdisjoint(parts) and not _is_speech(block.tag)


def _without_edges(text: str) -> str:
    """Without the clocks, envelopes and metadata at its start and end."""
    for _ in range(_MOST_BLOCKS):
        if (header := _HEADER.match(text)) and not _is_log(text, header.end()):
            text = text[header.end() :]
        elif "\n" not in text:
            break
        elif (fields := _FIELDS.match(text)) and _is_metadata(fields[0], text[fields.end() :]):
            text = text[fields.end() :]
        elif footer := _FOOTER.search(text, max(len(text) - _FOOTER_CHARACTERS, 0)):
            text = text[: footer.start()].rstrip()
        else:
            break
    return text


def _is_log(text: str, start: int) -> bool:
    """Whether the next line has a time too, as in a log, a timetable or a pasted chat."""
    one_line = "\n" not in text[:start] and not text.startswith("System: ")
    return one_line and bool(_LOG_LINE.match(text, max(text.find("\n", start), start)))


def _is_metadata(block: str, rest: str) -> bool:
    keys = [" ".join(_name_parts(plain or quoted)) for plain, quoted in _KEY.findall(block)]
    telling = sum(bool(_METADATA_KEY.search(key)) for key in keys)
    pasted = "subject" in keys or not rest or _points_at_a_paste(rest)
    return telling >= max(2, len(keys) / 2) and not pasted


def _points_at_a_paste(text: str) -> bool:
    """Whether these words are about a block beside them, having none of their own."""
    return "```" not in text and bool(_POINTS_AT_IT.search(text, 0, _FOOTER_CHARACTERS))
