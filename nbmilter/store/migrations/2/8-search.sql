-- The history's search index, which store/history_index.py describes.
-- A segment covers the ids above `after_id`, up to `last_id`.
CREATE TABLE history_segments (
    last_id TEXT PRIMARY KEY,
    after_id TEXT NOT NULL,
    -- The last id of each block, with spaces between.
    block_ends TEXT NOT NULL
);

CREATE TABLE history_slices (
    last_id TEXT NOT NULL REFERENCES history_segments ON DELETE CASCADE,
    slice INTEGER NOT NULL,
    bits BYTEA NOT NULL,
    PRIMARY KEY (last_id, slice)
);
CREATE INDEX history_slices_by_number ON history_slices (slice);
