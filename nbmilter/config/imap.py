"""Settings for learning from IMAP folders."""

from nbmilter.config.values import Section


class ImapSettings(Section, frozen=True):
    pass
