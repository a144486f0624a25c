-- The model and settings that the weights were computed with. Version 1 did not record them, and
-- stored weights for the adaptive model only. Its default settings are assumed; other sites refit.
ALTER TABLE ledger ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '';
UPDATE ledger SET fingerprint = 'adaptive-' || CAST(tokenizer AS TEXT) || '-732454e6';

ALTER TABLE ledger ADD COLUMN daemon_fingerprint TEXT NOT NULL DEFAULT '';
ALTER TABLE ledger ADD COLUMN daemon_seen_at DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN refits_asked BIGINT NOT NULL DEFAULT 0;

-- The order in which votes came. A refit takes each lesson at the place of its first standing vote.
ALTER TABLE votes ADD COLUMN place BIGINT NOT NULL DEFAULT 0;
UPDATE votes SET place = lesson;
ALTER TABLE ledger ADD COLUMN last_place BIGINT NOT NULL DEFAULT 0;
UPDATE ledger SET last_place = last_lesson;

-- The same user's earlier votes that an operator's vote replaced, oldest first, as JSON.
ALTER TABLE votes ADD COLUMN replaced TEXT;

-- How much of a person's lesson the guard let into the model. Absent if it needed no check.
CREATE TABLE guard_checks (
    generation BIGINT NOT NULL,
    lesson BIGINT NOT NULL,
    percent INTEGER NOT NULL,
    harmful BOOLEAN NOT NULL,
    kept_as TEXT,
    PRIMARY KEY (generation, lesson)
);
-- How many fewer lessons of a class the model has than the ledger, because of refusals.
ALTER TABLE ledger ADD COLUMN uncounted_spam BIGINT NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN uncounted_ham BIGINT NOT NULL DEFAULT 0;

-- The mean weight of the latest ham lessons, which raises the spam line, and the way to find them.
ALTER TABLE ledger ADD COLUMN recent_ham_weight BIGINT NOT NULL DEFAULT 0;
CREATE INDEX ham_votes_by_place ON votes (place) WHERE label = 'ham';
