-- Whom our users write to. Facts, names and folders appear here only as 64-bit digests.
CREATE TABLE correspondence_state (
    id INTEGER PRIMARY KEY,
    secret TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    serial BIGINT NOT NULL
);

-- Login and address are the writer's, and recipient is whom they wrote to. They serve erasure.
CREATE TABLE correspondence (
    fact BIGINT PRIMARY KEY,
    login BIGINT NOT NULL,
    address BIGINT NOT NULL,
    recipient BIGINT NOT NULL,
    about_message BOOLEAN NOT NULL,
    sent_at DOUBLE PRECISION NOT NULL,
    serial BIGINT NOT NULL
);
CREATE INDEX correspondence_by_serial ON correspondence (serial);
CREATE INDEX correspondence_by_age ON correspondence (about_message, sent_at);

CREATE TABLE sent_folders (
    account BIGINT NOT NULL,
    folder BIGINT NOT NULL,
    login BIGINT NOT NULL,
    uid_validity BIGINT NOT NULL,
    next_uid BIGINT NOT NULL,
    PRIMARY KEY (account, folder)
);
