"""Proof of a sender by DKIM and SPF. Libraries are imported when a message first needs them."""
