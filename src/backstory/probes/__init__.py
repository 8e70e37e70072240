"""Measures what a model really remembers, and what memory costs. Used through `backstory probe`."""
