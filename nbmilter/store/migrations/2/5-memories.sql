-- Lists the senders of lessons without reading their text.
CREATE INDEX extracts_senders ON extracts (lesson, sender);
