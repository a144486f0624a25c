-- Ids start with the time, so their order is the order of arrival.
CREATE TABLE held (
    id TEXT PRIMARY KEY,
    received_at DOUBLE PRECISION NOT NULL,
    sender TEXT NOT NULL,
    author TEXT NOT NULL,
    subject TEXT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    probability DOUBLE PRECISION NOT NULL,
    size BIGINT NOT NULL,
    client TEXT NOT NULL,
    searchable TEXT NOT NULL,
    -- How many characters of `searchable` come before the recipients.
    shared_length INTEGER NOT NULL
);
CREATE INDEX held_by_score ON held (score, id);

CREATE TABLE held_messages (
    id TEXT PRIMARY KEY REFERENCES held ON DELETE CASCADE,
    sender_path BYTEA NOT NULL,
    message BYTEA NOT NULL
);

-- A recipient's row goes when their copy is released or deleted, the message with the last row.
CREATE TABLE held_copies (
    id TEXT NOT NULL REFERENCES held ON DELETE CASCADE,
    recipient TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    path BYTEA NOT NULL,
    claimed_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    -- Whose digest has taken this copy ('' is the operator's), and whether that is known to be sent.
    reader TEXT,
    announced BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (id, recipient)
);
CREATE INDEX held_copies_by_mailbox ON held_copies (mailbox, id);
CREATE INDEX held_copies_by_reader ON held_copies (reader) WHERE reader IS NOT NULL;

CREATE TABLE history (
    id TEXT PRIMARY KEY,
    received_at DOUBLE PRECISION NOT NULL,
    sender TEXT NOT NULL,
    recipients TEXT NOT NULL,
    author TEXT NOT NULL,
    subject TEXT NOT NULL,
    verdict TEXT NOT NULL,
    action TEXT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    reason TEXT NOT NULL,
    queue_id TEXT NOT NULL,
    reply TEXT NOT NULL,
    searchable TEXT NOT NULL
);

CREATE TABLE history_extracts (id TEXT PRIMARY KEY, identity BYTEA NOT NULL, packed BYTEA NOT NULL);

-- Counts alone, for charts. `hour` is hours since 1970, `score` is rounded down.
CREATE TABLE traffic (
    hour BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    action TEXT NOT NULL,
    score INTEGER NOT NULL,
    messages BIGINT NOT NULL,
    PRIMARY KEY (hour, verdict, action, score)
);
