-- One row. Locking it is the ledger's lock.
CREATE TABLE ledger (
    generation BIGINT NOT NULL,
    position BIGINT NOT NULL,
    last_lesson BIGINT NOT NULL,
    spam BIGINT NOT NULL,
    ham BIGINT NOT NULL,
    weighed_spam BIGINT NOT NULL,
    weighed_ham BIGINT NOT NULL,
    fitted_spam BIGINT NOT NULL,
    fitted_ham BIGINT NOT NULL,
    unweighed BOOLEAN NOT NULL,
    tokenizer INTEGER NOT NULL
);
INSERT INTO ledger VALUES (0, 0, 0, 0, 0, 0, 0, 0, 0, FALSE, 0);

-- The label is derived from the votes, and is NULL once they are all undone.
CREATE TABLE lessons (
    id BIGINT PRIMARY KEY,
    identity BYTEA NOT NULL UNIQUE,
    label TEXT,
    taught_at DOUBLE PRECISION NOT NULL,
    corrects BOOLEAN NOT NULL,
    verdict TEXT
);
CREATE INDEX lessons_by_label ON lessons (label, taught_at, verdict);

CREATE TABLE extracts (
    lesson BIGINT PRIMARY KEY REFERENCES lessons ON DELETE CASCADE,
    sender TEXT NOT NULL,
    subject TEXT NOT NULL,
    packed BYTEA NOT NULL
);

CREATE TABLE votes (
    lesson BIGINT NOT NULL REFERENCES lessons ON DELETE CASCADE,
    label TEXT NOT NULL,
    voter TEXT NOT NULL,
    source TEXT NOT NULL,
    standing INTEGER NOT NULL,
    voted_at DOUBLE PRECISION NOT NULL,
    capped BOOLEAN NOT NULL,
    undone BOOLEAN NOT NULL,
    PRIMARY KEY (lesson, voter)
);
CREATE INDEX votes_by_voter ON votes (voter, voted_at);

-- Positive for spam, negative for ham, and absent for the many lessons that weigh nothing.
CREATE TABLE weights (
    generation BIGINT NOT NULL,
    lesson BIGINT NOT NULL,
    weight INTEGER NOT NULL,
    PRIMARY KEY (generation, lesson)
);

CREATE TABLE changes (
    position BIGINT PRIMARY KEY,
    lesson BIGINT NOT NULL,
    old_label TEXT,
    old_weight INTEGER NOT NULL,
    new_label TEXT,
    new_weight INTEGER NOT NULL
);
