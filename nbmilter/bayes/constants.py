"""Every number of the adaptive model that was chosen by measuring.

`python -m tests.benchmarks.tuning` compares and fits them. A change that alters a lesson's weight
needs a new TOKENIZER_VERSION, so that stored weights are refitted.
"""

from msgspec import Struct


class Constants(Struct, frozen=True, kw_only=True):
    """The fitted numbers. Margins and the line are in evidence, and weights in whole lessons."""

    # From tokens to evidence.
    experience_power: float = 0.2  # A token's log odds grow with its count, to this power.
    gain: float = 22  # The evidence for a mean lean of 1.
    style_vote: float = 2.25  # Words, pairs and the header's shape have a vote of 1.
    minor_vote: float = 0.5  # That of each other group.
    neutral_tokens: float = 10  # A group's mean is taken as if it had this many more.
    ham_discount: float = 0.75  # Anyone can paste good words under spam, so they count less.

    # A lesson's weight. Flagging good mail is the worse mistake, so ham gets more of both.
    spam_margin: float = 1
    ham_margin: float = 2
    ham_step: float = 1.5
    smallest_step: float = 0.012  # A smaller error teaches nothing, and damping stops here.
    young_step: float = 30  # Over the root of the number of lessons, this caps the error.
    old_step: float = 0.25  # The cap falls no further.

    # Spam that is taught without ham drags unfamiliar mail over the line, so it is damped.
    spam_lead: float = 1.17  # How many times the ham's summed weight the spam's may be.
    head_start: float = 3  # Added to both sums, and to the lessons that a run is allowed.
    damping_power: float = 20
    spam_run: float = 20  # How many times faster than usual spam lessons may come.

    # The spam line.
    usual_line: float = 1.55
    one_sided_rise: float = 2  # Where only mistakes, or only spam, are taught.
    usual_ham_weight: float = 0.031  # The line falls once ham lessons weigh less on average,
    familiar_ham_fall: float = 1.9  # by this for each factor of e.
    imbalance_rise: float = 0.09  # Times the squared log of how far spam outnumbers ham.
    narrow_ham_rise: float = 4.4  # With no ham weight at all,
    narrow_ham_weight: float = 20  # and a third of that with this much.
    log_odds_at_line: float = 3  # Of spam, on a site with as much spam as ham.

    # The harm that the guard lets a person's lesson do at even odds; see tests/benchmarks/sway.py.
    harm_allowed: float = 3


FITTED = Constants()
