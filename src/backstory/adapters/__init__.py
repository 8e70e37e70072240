"""Backstory inside other libraries. Each module needs its library, so import the one that you use."""
