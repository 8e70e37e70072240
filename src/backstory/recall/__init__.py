"""Finds the passages that matter to a query, and quotes them. Start reading at `engine`."""
