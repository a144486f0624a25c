-- Mail that some recipients get as a separate copy, since their verdict is not the others'.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    received_at DOUBLE PRECISION NOT NULL,
    sender TEXT NOT NULL,
    author TEXT NOT NULL,
    subject TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- When to try next. NULL if every copy that is left was refused.
    due_at DOUBLE PRECISION,
    claimed_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    refused_at DOUBLE PRECISION
);
CREATE INDEX outbox_by_due_time ON outbox (due_at);

CREATE TABLE outbox_messages (
    id TEXT PRIMARY KEY REFERENCES outbox ON DELETE CASCADE,
    sender_path BYTEA NOT NULL,
    message BYTEA NOT NULL
);

-- A recipient's row goes when their copy is taken or deleted, the message with the last row.
CREATE TABLE outbox_copies (
    id TEXT NOT NULL REFERENCES outbox ON DELETE CASCADE,
    recipient TEXT NOT NULL,
    path BYTEA NOT NULL,
    stamp BYTEA NOT NULL,
    state TEXT NOT NULL,
    reply TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (id, recipient)
);

-- The score before any signal, and the recipients' own verdicts as JSON, or '' if they share one.
ALTER TABLE history ADD COLUMN model_score DOUBLE PRECISION;
ALTER TABLE history ADD COLUMN by_recipient TEXT NOT NULL DEFAULT '';

-- What became of a recipient's copy later. The history is written in batches, so this may be first.
CREATE TABLE history_fates (
    id TEXT NOT NULL,
    recipient TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    fate TEXT NOT NULL,
    done_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (id, recipient)
);
