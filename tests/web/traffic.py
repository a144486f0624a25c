"""Mail that has come through the real pipeline, for a page to show."""

from nbmilter.filtering.pipeline import Pipeline
from nbmilter.mail.addresses import envelope_path
from nbmilter.records import Envelope
from nbmilter.store.held import Held, HeldStore
from tests import samples

QUEUED = b"250 2.0.0 Ok: queued as 4F2A9C"


def arrive(page, message, *recipients, reply=QUEUED):
    """Judge, hold and record a message as a door would, and return its id."""
    sender, *paths = (envelope_path(f"<{it}>".encode()) for it in (samples.SENDER, *recipients))
    pipeline = Pipeline(page.settings, page.database)
    in_flight = pipeline.judge_inline(message, Envelope(sender, paths))
    it = in_flight.judgement
    if in_flight.held and reply.startswith(b"2"):
        captions = samples.SENDER, it.extract.sender, it.extract.subject
        held = Held(it.id, it.time, *captions, it.decision.held_score, 0.99, len(message), "")
        held.recipients = [path.address for path in in_flight.held]
        HeldStore(page.database).add(held, Envelope(sender, in_flight.held), message)
    pipeline.report(in_flight, reply)
    pipeline.close()
    return it.id
