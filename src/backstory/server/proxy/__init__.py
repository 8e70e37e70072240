"""The proxy: the providers' own paths, with memory on the three that hold a chat."""

from backstory.server.proxy.routes import install

__all__ = ["install"]
