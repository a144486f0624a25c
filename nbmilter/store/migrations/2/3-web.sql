-- Forms sent in the last few minutes, so that one sent twice is carried out once.
-- `result` is NULL until the first has been answered.
CREATE TABLE web_submissions (
    digest TEXT PRIMARY KEY,
    made_at DOUBLE PRECISION NOT NULL,
    result BYTEA
);

-- One row for each use of something that is rationed. `digest` stands for what, and by whom.
CREATE TABLE web_rations (
    digest TEXT NOT NULL,
    slot INTEGER NOT NULL,
    free_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (digest, slot)
);

-- The address in From, whole. `author` may be cut short, and its name may imitate an address.
ALTER TABLE held ADD COLUMN author_address TEXT NOT NULL DEFAULT '';

-- A release of this copy was sent whole and not answered.
ALTER TABLE held_copies ADD COLUMN may_have_arrived BOOLEAN NOT NULL DEFAULT FALSE;

-- A copy that is deleted on the page is hidden, and stays until `purge_at` so that it can be
-- restored. `deletion` names the act, or is '' once that is final. `deletion_vote` is taught then.
ALTER TABLE held_copies ADD COLUMN deletion TEXT;
ALTER TABLE held_copies ADD COLUMN deleted_by TEXT;
ALTER TABLE held_copies ADD COLUMN deletion_vote BYTEA;
ALTER TABLE held_copies ADD COLUMN purge_at DOUBLE PRECISION;
CREATE INDEX held_copies_by_deletion ON held_copies (deletion) WHERE deletion IS NOT NULL;
