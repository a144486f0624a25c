-- Where the original still lies, for a message that was copied into Junk. UID 0 means nowhere.
ALTER TABLE imap_messages ADD COLUMN original_folder BIGINT NOT NULL DEFAULT 0;
ALTER TABLE imap_messages ADD COLUMN original_uid BIGINT NOT NULL DEFAULT 0;
CREATE INDEX imap_messages_copied ON imap_messages (account) WHERE original_uid > 0;

-- What is needed to learn from mail that was left alone. Author and route are digests.
ALTER TABLE imap_messages ADD COLUMN author BIGINT NOT NULL DEFAULT 0;
ALTER TABLE imap_messages ADD COLUMN route BIGINT NOT NULL DEFAULT 0;
ALTER TABLE imap_messages ADD COLUMN dated_at DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE imap_messages ADD COLUMN judged_as TEXT;
ALTER TABLE imap_messages ADD COLUMN left_as TEXT;
ALTER TABLE imap_messages ADD COLUMN awaits_review BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE imap_accounts ADD COLUMN used_at DOUBLE PRECISION NOT NULL DEFAULT 0;
CREATE INDEX imap_messages_by_author ON imap_messages (author, account);
CREATE INDEX imap_messages_to_review ON imap_messages (account, dated_at) WHERE awaits_review;
CREATE INDEX extracts_by_sender ON extracts (sender);
