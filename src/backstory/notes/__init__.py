"""What is drawn from the record: rules, notes, links, summaries and briefs."""
