"""`setup`: what Postfix, Dovecot and the settings need on this machine."""
