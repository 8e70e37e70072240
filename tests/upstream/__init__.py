"""A scripted provider on a real loopback port. It speaks all three protocols and enforces their rules."""

from tests.upstream.rules import Refusal, check
from tests.upstream.script import Call, Failure, Received, Reply
from tests.upstream.server import Upstream
from tests.upstream.serving import serving

__all__ = ["Call", "Failure", "Received", "Refusal", "Reply", "Upstream", "check", "serving"]
