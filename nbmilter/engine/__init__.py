"""The work itself: judging mail, teaching the model and holding spam. No protocol lives here."""
