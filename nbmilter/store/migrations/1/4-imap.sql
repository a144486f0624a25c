-- People, accounts, folders and messages appear here only as 64-bit digests.
CREATE TABLE imap_accounts (
    id BIGINT PRIMARY KEY,
    person BIGINT NOT NULL,
    read_at DOUBLE PRECISION NOT NULL,
    unfiled_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE imap_folders (
    account BIGINT NOT NULL,
    folder BIGINT NOT NULL,
    is_junk BOOLEAN NOT NULL,
    uid_validity BIGINT NOT NULL,
    next_uid BIGINT NOT NULL,
    messages BIGINT NOT NULL,
    modseq BIGINT NOT NULL,
    PRIMARY KEY (account, folder)
);

CREATE TABLE imap_messages (
    account BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    folder BIGINT NOT NULL,
    uid BIGINT NOT NULL,
    size BIGINT NOT NULL,
    delivered_at DOUBLE PRECISION NOT NULL,
    flagged BOOLEAN NOT NULL,
    in_junk BOOLEAN NOT NULL,
    is_read BOOLEAN NOT NULL,
    keywords INTEGER NOT NULL,
    noted_at DOUBLE PRECISION NOT NULL,
    taught BOOLEAN NOT NULL,
    settling BOOLEAN NOT NULL,
    label TEXT,
    reason TEXT,
    not_before DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (account, fingerprint)
);
CREATE INDEX imap_messages_by_place ON imap_messages (account, folder, uid);
CREATE INDEX imap_messages_waiting ON imap_messages (account) WHERE settling OR label IS NOT NULL;
