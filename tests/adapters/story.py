"""What the adapters' tests tell a memory, and how they look at it afterwards."""

import base64
import struct
from itertools import pairwise

FACT = "My canoe is stored in bay 14 of the Alder Quay boathouse."
QUESTION = "Which boathouse bay is my canoe stored in?"
RULE = "Give distances in nautical miles."
SECRET = "https://mira:tq83-lanyard@gauge.example/feed"
MARK = "<backstory-"
LOG = "\n".join(f"{hour:04} gauge reads {hour * 7 % 311} centimetres" for hour in range(1500))
PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 64, 64) + bytes(range(256)) * 400
PICTURE_BASE64 = base64.b64encode(PICTURE).decode()


def tell(memory):
    memory.add([FACT, {"role": "assistant", "content": "Good to know."}], conversation="earlier")


def chatter(turn):
    return f"Leg {turn}: " + " ".join(f"we paddled past marker {turn * 31 + step}," for step in range(12))


def said(memory, conversation=None, **options):
    """The origin and text of each message outside the earlier chat."""
    found = memory.messages(conversation, **options)
    return [(message.origin, message.text) for message in found if message.conversation != "earlier"]


def stored(memory):
    """Every field of every message."""
    return repr([memory.history(conversation.id) for conversation in memory.conversations()])


def rewrites(requests):
    """How many requests do not start with the one before."""
    lists = [request.messages for request in requests]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(lists))
