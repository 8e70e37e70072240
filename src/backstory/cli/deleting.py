"""`forget` and `erase`. Both show what would go, and ask first."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from backstory import InputError, Message, Removal
from backstory.cli import output
from backstory.cli.asking import InConversation, Since, Until
from backstory.cli.options import Options

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Preview = Annotated[bool, typer.Option("--preview", help="Only show what would go.")]

_LISTED = 20
_COUNTED = ("message", "conversation", "note", "document")


def forget(
    options: Options,
    ids: Annotated[
        list[str] | None, typer.Argument(help="Messages, conversations, notes or documents.")
    ] = None,
    containing: Annotated[
        str | None, typer.Option(help="Whatever holds this text, in any letter case.")
    ] = None,
    since: Since = None,
    until: Until = None,
    conversation: InConversation = None,
    preview: Preview = False,
    yes: Yes = False,
) -> None:
    """Delete things for good, with all that derives from them."""
    selecting = containing is not None or since or until or conversation
    if bool(ids) == bool(selecting) or (containing is not None and not containing.strip()):
        raise InputError(
            "say what to forget: either ids, or any of --containing, --since, --until and --conversation"
        )
    with options.opened() as (_, memory):
        found = dict.fromkeys(ids or [], "")
        if selecting:
            if conversation:
                memory.conversation(conversation)  # A slip in its name must not pass for success.
            things = memory.containing(containing or "", since=since, until=until, conversation=conversation)
            # A period alone means what was said in it, and not the notes and documents added then.
            found = {thing.id: thing.text for thing in things if containing or isinstance(thing, Message)}
            if not options.json:
                preview_list(found)
        if not found:
            _report(options, Removal(), "Forgot")
            return
        # Naming an id is deliberate, so a script may do it without --yes.
        _remove(
            options,
            lambda preview: memory.forget(*found, preview=preview),
            "forget",
            preview,
            yes or (bool(ids) and not sys.stdin.isatty()),
        )


def erase(
    options: Options,
    name: Annotated[str | None, typer.Argument(help="The user, to erase every one of their spaces.")] = None,
    preview: Preview = False,
    yes: Yes = False,
) -> None:
    """Delete the space that --user and --space name, or a whole user."""
    if name is not None and options.space != "default":
        raise InputError(
            f"naming a user erases all their spaces; for one, use --user {name} --space {options.space}"
        )
    with options.opened() as (store, memory):
        if name is None:
            output.say(f"Space {memory.space!r} of user {memory.user!r}", errors=True)
            _remove(options, lambda preview: memory.erase(preview=preview), "erase", preview, yes)
        else:
            _remove(options, lambda preview: store.erase(name, preview=preview), "erase", preview, yes)


def _remove(options: Options, remove: Callable[[bool], Removal], verb: str, preview: bool, yes: bool) -> None:
    if preview:
        _report(options, remove(True), f"Would {verb}")
        return
    if not yes:
        ask(verb, remove(True))
    _report(options, remove(False), "Forgot" if verb == "forget" else "Erased")


def ask(verb: str, removal: Removal) -> None:
    output.say(f"This will {verb} {counts_of(removal)} for good.", errors=True)
    if not typer.confirm("Go ahead? (--yes skips this)", err=True):
        raise typer.Abort


def preview_list(found: dict[str, str]) -> None:
    for id, text in list(found.items())[:_LISTED]:
        output.say(f"{id}  {' '.join(text[:200].split())[:80]}")
    if len(found) > _LISTED:
        output.say(f"and {len(found) - _LISTED:,} more")


def counts_of(removal: Removal) -> str:
    counts = {noun: getattr(removal, f"{noun}s") for noun in _COUNTED}
    return ", ".join(output.counted(count, noun) for noun, count in counts.items() if count) or "nothing"


def _report(options: Options, removal: Removal, verb: str) -> None:
    if options.json:
        output.print_json(removal)
    else:
        tell(verb, removal)


def tell(verb: str, removal: Removal) -> None:
    output.say(f"{verb} {counts_of(removal)}.")
    if removal.related:
        output.say(f"These stay, and may hold the same fact: {' '.join(removal.related)}")
