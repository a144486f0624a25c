CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO schema_version VALUES (0);

-- Single values that all hosts share.
CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE sender_rules (
    sender TEXT NOT NULL,
    scope TEXT NOT NULL,
    allow BOOLEAN NOT NULL,
    unauthenticated BOOLEAN NOT NULL,
    PRIMARY KEY (sender, scope)
);
