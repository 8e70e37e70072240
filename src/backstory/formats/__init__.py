"""Importers for other products' files, and Backstory's own archive."""
