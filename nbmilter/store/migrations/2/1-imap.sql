-- Where the original still lies, for a message that was copied into Junk. UID 0 means nowhere.
ALTER TABLE imap_messages ADD COLUMN original_folder BIGINT NOT NULL DEFAULT 0;
ALTER TABLE imap_messages ADD COLUMN original_uid BIGINT NOT NULL DEFAULT 0;
CREATE INDEX imap_messages_copied ON imap_messages (account) WHERE original_uid > 0;
