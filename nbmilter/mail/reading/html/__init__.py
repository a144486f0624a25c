"""From an HTML part to its visible text, its hidden text and its links."""
