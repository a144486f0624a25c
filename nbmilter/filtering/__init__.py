"""From a message to a decision for each recipient. No protocol lives here."""
