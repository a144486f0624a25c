"""Mail that tells people what is being held for them."""

from nbmilter.quarantine.digests.schedule import send_due_digests

__all__ = ["send_due_digests"]
