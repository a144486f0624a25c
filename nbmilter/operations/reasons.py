"""A score in plain words: one sentence, and parts that add up to it."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.bayes.clues import ClueSource, source_of
from nbmilter.config.policy import Thresholds
from nbmilter.filtering.filter import Filter, Judgement
from nbmilter.mail.extract import Extract
from nbmilter.records import Clue, Verdict
from nbmilter.store.fates import RecordedSignal, RecordedVerdict

_CLUES_EACH_WAY = 10
_SMALLEST_CLUE = 0.005
# Less than this comes from rounding the recorded score.
_SMALLEST_PART = 0.05
_SOURCES_NAMED = 2
_OPENINGS = {Verdict.SPAM: "Spam", Verdict.UNSURE: "Unsure, so not spam", Verdict.HAM: "Not spam"}
_SENTENCES = {
    Verdict.UNTRAINED: "No verdict, because the model had too few lessons to flag mail.",
    Verdict.ERROR: "No verdict, because it could not be read.",
}
_STARTING_POINT = "start"


class ScorePart(Struct, frozen=True):
    """The points from one source: a kind of clue, a signal by its reason, or the model itself."""

    source: str
    title: str
    points: float
    detail: str = ""


class Reasons(Struct, frozen=True):
    """Why one recipient got their verdict. `clues` are the strongest each way, by today's model."""

    verdict: str
    score: float
    summary: str
    parts: list[ScorePart]
    thresholds: Thresholds
    clues: list[Clue]

    def rounded_parts(self) -> list[ScorePart]:
        """Round to tenths that still add up to the rounded score, by largest remainder."""
        exact = [round(10 * part.points, 6) for part in self.parts]
        tenths = list(map(math.floor, exact))
        missing = round(10 * round(self.score, 1)) - sum(tenths)
        for at in sorted(range(len(exact)), key=lambda at: tenths[at] - exact[at])[:missing]:
            tenths[at] += 1
        return [replace(it, points=n / 10) for it, n in zip(self.parts, tenths, strict=True)]

    def limits(self) -> str:
        levels = {"held": self.thresholds.quarantine_at, "rejected": self.thresholds.reject_at}
        said = (
            f"never {act}" if at is None else f"{act} from {at:g}" for act, at in levels.items()
        )
        return f"Mail is spam from {self.thresholds.tag_at:g}, {' and '.join(said)}."


def present_reasons(filter: Filter, judgement: Judgement, recipient: str | None) -> Reasons:
    """Explain a judgement that was just made, for one recipient or for none."""
    decision, model_score = judgement.decision, judgement.assessment.score
    own = decision.by_recipient[0] if decision.by_recipient else decision.stamped
    clues = filter.clues(judgement.extract)
    model = _model_parts(clues, model_score)
    thresholds = filter.thresholds_for(recipient)
    return _reasons(own.verdict, own.score, own.signals(), model, thresholds, clues)


def past_reasons(
    filter: Filter,
    extract: Extract,
    recipient: str | None,
    recorded: RecordedVerdict,
    model_score: float | None,
) -> Reasons:
    """Explain a recorded verdict. Clues are not recorded, so the model's drift is a part too."""
    clues, now = filter.clues(extract), filter.judge(extract).assessment.score
    model = _model_parts(clues, now)
    if model_score is None:
        model_score = now if recorded.reason else recorded.score
    if abs(model_score - now) >= _SMALLEST_PART:
        detail = f"the model gave it {model_score:.1f} then, and would give it {now:.1f} now"
        model.append(ScorePart("drift", "Changes since", model_score - now, detail))
    signals = recorded.signals or [RecordedSignal(recorded.reason, None)] * bool(recorded.reason)
    thresholds = filter.thresholds_for(recipient)
    return _reasons(recorded.verdict, recorded.score, signals, model, thresholds, clues)


def _model_parts(clues: list[Clue], model_score: float) -> list[ScorePart]:
    points: dict[ClueSource, float] = defaultdict(float)
    for clue in clues:
        points[source_of(clue)] += clue.share
    start = model_score - sum(points.values())
    return [
        ScorePart(_STARTING_POINT, "Starting point", start, "before any clue"),
        *(
            ScorePart(it.name.lower(), it.capitalize(), points[it])
            for it in ClueSource
            if points[it]
        ),
    ]


def _reasons(
    verdict: str,
    score: float,
    signals: Sequence[RecordedSignal],
    model: list[ScorePart],
    thresholds: Thresholds,
    clues: list[Clue],
) -> Reasons:
    if verdict == Verdict.ERROR:
        return Reasons(verdict, score, _SENTENCES[Verdict.ERROR], [], thresholds, [])
    rest = score - sum(it.points for it in model) - sum(it.points or 0 for it in signals)
    said = [
        ScorePart(it.reason, it.reason.capitalize(), points, it.detail)
        for it in signals
        for points in [rest if it.points is None else it.points]
    ]
    if any(it.points is None for it in signals) and verdict not in _SENTENCES:
        summary = f"{_OPENINGS[Verdict(verdict)]}, {_because_of(said[-1])}."
    else:
        summary = _summary(Verdict(verdict), score, model, said, thresholds.tag_at)
        if abs(rest) < _SMALLEST_PART:
            model[0] = replace(model[0], points=model[0].points + rest)
        else:
            detail = "an untrained model's score does not count in full"
            said.append(ScorePart("untrained", "Too few lessons", rest, detail))
    spam = [clue for clue in clues if clue.share >= _SMALLEST_CLUE][:_CLUES_EACH_WAY]
    ham = [clue for clue in clues if clue.share <= -_SMALLEST_CLUE][:_CLUES_EACH_WAY]
    return Reasons(verdict, score, summary, model + said, thresholds, spam + ham)


def _summary(
    verdict: Verdict, score: float, model: list[ScorePart], moves: list[ScorePart], line: float
) -> str:
    if verdict in _SENTENCES:
        return _SENTENCES[verdict]
    opening, lean = _OPENINGS[verdict], 1 if verdict is Verdict.SPAM else -1
    move = max(moves, key=lambda it: lean * it.points, default=None)
    if move and lean * move.points > 0 and (score - move.points >= line) != (lean > 0):
        return f"{opening}, {_because_of(move)}."
    if verdict is Verdict.UNSURE:
        return f"{opening}: it has too few signs either way."
    if any(it.source == "drift" and lean * it.points > lean * (score - line) > 0 for it in model):
        return f"{opening} by what the model knew then; today it would say otherwise."
    sources = [it for it in model if it.source.upper() in ClueSource.__members__]
    sources.sort(key=lambda it: -lean * it.points)
    named = [it.title.lower() for it in sources if lean * it.points >= _SMALLEST_PART]
    if not named:
        return f"{opening}: the model knows little in it."
    return f"{opening}, mostly because of its {' and its '.join(named[:_SOURCES_NAMED])}."


def _because_of(signal: ScorePart) -> str:
    return f"because {signal.detail}" if signal.detail else f"with the reason “{signal.source}”"
