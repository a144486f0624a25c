"""What filtering and learning ask of a classifier, and the way to get one by name."""

from collections.abc import Iterable, Sequence
from typing import Protocol
from zlib import crc32

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.multinomial import Multinomial
from nbmilter.bayes.table import Table, Tokens
from nbmilter.bayes.tokens import TOKENIZER_VERSION, Feature, Tokenizer
from nbmilter.config.settings import Settings
from nbmilter.errors import SettingsError
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Clue, Label, LessonCounts

UNSURE_AT = 1.0


class Model(Protocol):
    """A way to tokenise, score and weigh messages. Its counts are kept in a Table."""

    fingerprint: str
    """Short and safe in a file name; differs whenever the tokens or the table would."""
    tokenizer: Tokenizer

    def tokens(self, extract: Extract) -> Tokens: ...

    def features(self, extract: Extract) -> Iterable[Feature]:
        """Return the same tokens with readable names."""

    def assess(self, table: Table, tokens: Tokens, lesson_counts: LessonCounts) -> Assessment: ...

    def weigh(self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts) -> int:
        """Return the weight with which to add a lesson that the table does not yet hold."""

    def lacks(self, lesson_counts: LessonCounts) -> str | None:
        """Say what is missing before the model is ready."""

    def clues(self, table: Table, extract: Extract, lesson_counts: LessonCounts) -> list[Clue]:
        """Return the readable tokens that moved the score, strongest first."""

    def usage(self, table: Table, token: Tokens, label: Label) -> tuple[float, float]:
        """Return one token's count in the label's lessons, and its probability given the label."""


def model_for(settings: Settings) -> Model:
    chosen = settings.classifier
    return make_model(chosen.model, chosen.languages, chosen.trusted_authserv_ids)


def make_model(name: str, languages: Sequence[str], trusted_authserv_ids: Sequence[str]) -> Model:
    tokenizer = Tokenizer(languages, trusted_authserv_ids)
    choices = crc32(repr((list(languages), sorted(trusted_authserv_ids))).encode())
    fingerprint = f"{name}-{TOKENIZER_VERSION}-{choices:08x}"
    if name == "adaptive":
        return Adaptive(tokenizer, fingerprint)
    if name == "multinomial":
        return Multinomial(tokenizer, fingerprint)
    raise SettingsError(f"classifier.model: expected adaptive or multinomial, got {name!r}")
