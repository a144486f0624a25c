CREATE TABLE web_accounts (name TEXT PRIMARY KEY, password_hash TEXT NOT NULL);

-- Only a digest of the cookie is kept, so a copy of the database logs nobody in.
CREATE TABLE web_sessions (
    digest TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES web_accounts ON DELETE CASCADE,
    expires_at DOUBLE PRECISION NOT NULL
);

-- Logins that failed or are being checked.
CREATE TABLE web_attempts (client TEXT NOT NULL, made_at DOUBLE PRECISION NOT NULL);

-- It names messages by id alone, so no text from mail outlives the mail here.
CREATE TABLE audit (
    done_at DOUBLE PRECISION NOT NULL,
    actor TEXT NOT NULL,
    client TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    detail TEXT NOT NULL,
    searchable TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (done_at);
CREATE INDEX audit_by_target ON audit (target);
