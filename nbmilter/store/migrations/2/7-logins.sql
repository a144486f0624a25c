-- The SASL login of the sender, or ''.
ALTER TABLE history ADD COLUMN login TEXT NOT NULL DEFAULT '';
-- The tags that its subject was given, one a line. A forward quotes the subject with its tag.
ALTER TABLE history ADD COLUMN subject_tags TEXT NOT NULL DEFAULT '';

-- What each login has sent in the last hour. `minute` is minutes since 1970.
CREATE TABLE login_traffic (
    login TEXT NOT NULL,
    minute BIGINT NOT NULL,
    recipients BIGINT NOT NULL,
    spam BIGINT NOT NULL,
    PRIMARY KEY (login, minute)
);

-- Forwards to the report addresses that have been accepted, and are yet to be taught.
CREATE TABLE mailed_reports (
    id TEXT PRIMARY KEY,
    login TEXT NOT NULL,
    sender TEXT NOT NULL,
    label TEXT NOT NULL,
    message BYTEA NOT NULL
);
