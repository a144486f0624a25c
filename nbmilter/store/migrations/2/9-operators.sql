-- The domains that an operator is limited to, with spaces between. '' is the whole site.
ALTER TABLE web_accounts ADD COLUMN domains TEXT NOT NULL DEFAULT '';
