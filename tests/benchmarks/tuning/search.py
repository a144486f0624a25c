"""Fitting constants, one at a time, in steps that shrink."""

from msgspec.structs import replace

from nbmilter.evaluation.replay import Then

LINE_CONSTANTS = (
    "usual_line",
    "usual_ham_weight",
    "familiar_ham_fall",
    "narrow_ham_rise",
    "narrow_ham_weight",
)
# A smaller gain is the luck of a few messages.
_LEAST_GAIN = 0.002


def descend(loss_of, constants, names, factors=(1.3, 1.3, 1.12, 1.12, 1.05)):
    best = loss_of(constants)
    for factor in factors:
        for name in names:
            for step in (factor, 1 / factor):
                while True:
                    value = float(f"{getattr(constants, name) * step:.3g}")
                    tried = replace(constants, **{name: value})
                    if (loss := loss_of(tried)) > best * (1 - _LEAST_GAIN):
                        break
                    constants, best = tried, loss
    return constants


def fit_line(recordings, constants):
    """Where only mistakes teach, another line means other lessons, so those trials have no say."""
    usable = [
        it for it in recordings if it.trial.teaching.then not in (Then.MISTAKES, Then.MISSED_SPAM)
    ]
    return descend(
        lambda tried: sum(it.loss_with_line(tried) for it in usable), constants, LINE_CONSTANTS
    )
