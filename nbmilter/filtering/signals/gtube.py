"""The test string that is spam to every filter, trained or not."""

from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Inspection

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# SpamAssassin's score for it.
_FOUND = Adjustment(
    "gtube", Effect.FLAG, 1000.0, detail="it holds the test string for spam filters"
)


class Gtube:
    """Flags the test string."""

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        return (lambda _: _FOUND) if GTUBE in inspection.extract.text else None
