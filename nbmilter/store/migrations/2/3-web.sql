-- Forms sent in the last few minutes, so that one sent twice is carried out once.
-- `result` is NULL until the first has been answered.
CREATE TABLE web_submissions (
    digest TEXT PRIMARY KEY,
    made_at DOUBLE PRECISION NOT NULL,
    result BYTEA
);
