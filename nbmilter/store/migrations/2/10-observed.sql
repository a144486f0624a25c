-- In observe mode, another filter's verdict, or 'none' if it left no header. Otherwise ''.
ALTER TABLE history ADD COLUMN other_verdict TEXT NOT NULL DEFAULT '';
