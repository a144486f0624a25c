"""Textbook naive Bayes over any classes and features, for use from Python.

Each model learns and unlearns one example at a time. Only counts are kept, so unlearning is
exact: a class or a feature that no example has any longer is gone.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

Class = TypeVar("Class", bound=Hashable)
Example = TypeVar("Example")


class NaiveBayes(ABC, Generic[Class, Example]):
    """What the three models share. `alpha` is added to every count: 1 is Laplace smoothing."""

    def __init__(self, alpha: float = 1.0) -> None:
        if not 0 <= alpha < math.inf:
            raise ValueError(f"alpha must be 0 or more, not {alpha}")
        self.alpha = alpha
        self._examples: Counter[Class] = Counter()
        self._counts: dict[Class, Counter[Hashable]] = {}
        self._occurrences: Counter[Class] = Counter()
        self._vocabulary: Counter[Hashable] = Counter()

    def learn(self, example: Example, label: Class) -> None:
        features = self._features(example)
        self._examples[label] += 1
        self._occurrences[label] += features.total()
        self._counts.setdefault(label, Counter()).update(features)
        self._vocabulary.update(features)

    def unlearn(self, example: Example, label: Class) -> None:
        """Take an example back. If the counts show that it was never learned, change nothing."""
        features = self._features(example)
        counts = self._counts.get(label)
        if counts is None or any(counts[feature] < n for feature, n in features.items()):
            raise ValueError(f"this example was not learned as {label!r}")
        if self._examples[label] == 1 and self._occurrences[label] != features.total():
            raise ValueError(f"this is not the one example of {label!r}")
        _subtract(self._examples, {label: 1})
        _subtract(self._occurrences, {label: features.total()})
        _subtract(counts, features)
        _subtract(self._vocabulary, features)
        if label not in self._examples:
            del self._counts[label]

    def posterior(self, example: Example) -> dict[Class, float]:
        """Return the probability of each class. Features never seen in any class are ignored."""
        if not self._examples:
            raise ValueError("nothing has been learned")
        features = self._features(example)
        known = Counter({it: n for it, n in features.items() if it in self._vocabulary})
        joint = {
            label: math.log(examples) + self._log_likelihood(known, label)
            for label, examples in self._examples.items()
        }
        best = max(joint.values())
        if best == -math.inf:
            raise ValueError("every class rules this example out; use an alpha above 0")
        odds = {label: math.exp(value - best) for label, value in joint.items()}
        total = math.fsum(odds.values())
        return {label: value / total for label, value in odds.items()}

    def predict(self, example: Example) -> Class:
        """Return the most probable class."""
        posterior = self.posterior(example)
        return max(posterior, key=posterior.__getitem__)

    def _log_rate(self, count: int, total: int, outcomes: int) -> float:
        smoothed = count + self.alpha
        return math.log(smoothed / (total + self.alpha * outcomes)) if smoothed > 0 else -math.inf

    @abstractmethod
    def _features(self, example: Example) -> Counter[Hashable]: ...

    @abstractmethod
    def _log_likelihood(self, features: Counter[Hashable], label: Class) -> float: ...


Bag = Iterable[Hashable] | Mapping[Hashable, int]


class MultinomialNB(NaiveBayes[Class, Bag]):
    """An example is its words, repeats included, or a mapping from word to count."""

    def _features(self, example: Bag) -> Counter[Hashable]:
        return _count(example)

    def _log_likelihood(self, features: Counter[Hashable], label: Class) -> float:
        counts, total, words = self._counts[label], self._occurrences[label], len(self._vocabulary)
        return math.fsum(n * self._log_rate(counts[it], total, words) for it, n in features.items())


class BernoulliNB(NaiveBayes[Class, Bag]):
    """An example is the features that it has. Each known feature that it lacks counts too."""

    def _features(self, example: Bag) -> Counter[Hashable]:
        return Counter(_count(example).keys())

    def _log_likelihood(self, features: Counter[Hashable], label: Class) -> float:
        counts, examples = self._counts[label], self._examples[label]
        return math.fsum(
            self._log_rate(counts[it] if it in features else examples - counts[it], examples, 2)
            for it in self._vocabulary
        )


Row = Iterable[Hashable] | Mapping[Hashable, Hashable]


class CategoricalNB(NaiveBayes[Class, Row]):
    """An example is a row: its values in column order, or a mapping from column to value."""

    def _features(self, example: Row) -> Counter[Hashable]:
        _refuse_string(example)
        return Counter(
            iter(example.items()) if isinstance(example, Mapping) else enumerate(example)
        )

    def _log_likelihood(self, features: Counter[Hashable], label: Class) -> float:
        counts = self._counts[label]
        values: Counter[Hashable] = Counter()
        filled: Counter[Hashable] = Counter()
        for cell in self._vocabulary:
            values[_column(cell)] += 1
            filled[_column(cell)] += counts[cell]
        return math.fsum(
            self._log_rate(counts[cell], filled[_column(cell)], values[_column(cell)])
            for cell in features
        )


def _column(cell: Hashable) -> Hashable:
    assert isinstance(cell, tuple)
    column: Hashable = cell[0]
    return column


def _refuse_string(example: object) -> None:
    if isinstance(example, str | bytes):
        raise TypeError("an example is a collection of features; split the string first")


def _count(example: Bag) -> Counter[Hashable]:
    _refuse_string(example)
    counts = Counter(example)
    if any(count < 0 for count in counts.values()):
        raise ValueError("a count cannot be negative")
    return +counts


_Key = TypeVar("_Key")


def _subtract(counts: Counter[_Key], taken: Mapping[_Key, int]) -> None:
    for key, count in taken.items():
        counts[key] -= count
        if not counts[key]:
            del counts[key]
