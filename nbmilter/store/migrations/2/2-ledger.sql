-- The model and settings that the weights were computed with. Version 1 did not record them, and
-- stored weights for the adaptive model only. Its default settings are assumed; other sites refit.
ALTER TABLE ledger ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '';
UPDATE ledger SET fingerprint = 'adaptive-' || CAST(tokenizer AS TEXT) || '-732454e6';
