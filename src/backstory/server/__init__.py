"""What `backstory serve` runs: the proxy, the JSON API and the pages, behind one guard."""
