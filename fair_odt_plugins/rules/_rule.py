"""All that storage, monitoring, SQL and the lazy engines know of a rule."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..evidence import describe_fairness
from ..inputs import BinaryLabels, class_array, read_finite, read_scores
from ..problem import Fairness, Problem
from ..support import Readable, listing
from ._clauses import Clause
from ._reasons import reasons
from ._scale import PROBABILITY_RANGE, ScoreScale

KINDS: dict[str, type["Rule"]] = {}


class Cases(NamedTuple):
    """Some people to decide on, as the user gave them. A rule reads what it needs."""

    X: Any = None
    scores: Any = None
    sensitive_features: Any = None
    control_features: Any = None
    ids: Any = None


class Rule(Readable):
    """A fitted rule. Subclass it, with a `kind` of your own, to save and monitor yours.

    Attributes
    ----------
    kind : str
        Its name in a file. A file loads only as a class that the program has imported already.
    classes : tuple
        The labels, sorted.
    fairness : Fairness or None
        What it was asked for and what it reached, and whether its favourable label was chosen.
    scale : ScoreScale or None
        What it saw of the scores in fitting, if it takes any, and which way they run.
    takes_scores, needs_group, uses_chance : bool
    columns : list of str or None
        The columns of X that it reads, or None if it takes no X.
    """

    kind: ClassVar[str]
    takes_scores: ClassVar[bool] = False

    classes: tuple[Any, ...]
    fairness: Fairness | None
    scale: ScoreScale | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            if (owner := KINDS.get(cls.kind, cls)).__qualname__ != cls.__qualname__:
                raise TypeError(f"The kind {cls.kind!r} belongs to {owner.__qualname__}.")
            KINDS[cls.kind] = cls

    @abstractmethod
    def chances(self, cases: Cases) -> np.ndarray:
        """The probability of each decision, of shape (cases, classes)."""

    def to_document(self) -> dict[str, Any]:
        """Its own keys in a file, as JSON data. A list under "groups" adds keys to each group."""
        raise TypeError(f"{type(self).__name__} has no stored form.")

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        """The opposite of `to_document`. The data is untrusted: raise `ValueError` at a fault."""
        raise TypeError(f"{cls.__name__} has no stored form.")

    def decide(self, cases: Cases) -> np.ndarray:
        """Each case's decision. A rule that uses chance overrides this, to draw by id."""
        return self.classes_[self.chances(cases).argmax(axis=1)]

    def clauses(self) -> list[Clause]:
        """The whole rule, for `to_sql` and `explain`."""
        raise TypeError(f"A rule of kind {self.kind} does not list its clauses.")

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        """The values of each column that `clauses` names."""
        return {}

    def cases(self, data: Any, **others: Any) -> Cases:
        """`data` is X, or the scores of a rule that takes no X."""
        if self.columns is None and data is not None:
            return Cases(**others | {"scores": data})
        return Cases(data, **others)

    def to_sql(self, dialect: str = "duckdb", *, columns: Mapping[str, str] | None = None) -> str:
        """One SQL expression whose value is the decision, or NULL for an unknown group or score.

        Parameters
        ----------
        dialect : str, default="duckdb"
            Any that SQLGlot writes, such as ``"sqlite"``, ``"postgres"`` or ``"snowflake"``.
        columns : dict, optional
            The table's names, where they differ from the rule's. The scores are ``"score"``, and
            groups and strata that had no name are ``"group"`` and ``"stratum"``. If the rule also
            tests a column named ``score``, the model's scores are ``"model_score"``.
        """
        from ._sql import write_sql

        if self.uses_chance:
            raise ValueError(
                "The rule decides some rows by chance, which SQL cannot repeat. Use predict_lazy, "
                "or a method without chance, such as reject option or segment thresholds."
            )
        are_probabilities = self.scale is not None and self.scale.are_probabilities
        valid_scores = PROBABILITY_RANGE if are_probabilities else None
        return write_sql(self.clauses(), self.classes, columns or {}, dialect, valid_scores)

    def explain(self, X: Any = None, *, pos_label: Any = None, **others: Any) -> pd.DataFrame:
        """Each ``decision``, its ``reasons`` in words, and any ``score`` and ``threshold``.

        For a refusal, ``nearest`` is the least that would have to hold for an acceptance: another
        score if that would do, or else the fewest other columns, and never another group. If no
        label is known to be the favourable one, every row gets its nearest other decision.

        Parameters
        ----------
        X, **others
            What the rule's `predict` takes. A rule that uses chance needs the same `ids`.
        pos_label : optional
            The favourable label, if the fit named none.
        """
        cases = self.cases(X, **others)
        if self.uses_chance and cases.ids is None:
            raise ValueError("The rule decides some rows by chance. Pass the ids that it drew by.")
        decisions = self.decide(cases)
        label = self.favourable_label if pos_label is None else pos_label
        if label is not None and label not in self.classes:
            raise ValueError(f"pos_label={label!r} is not a label: {listing(self.classes)}.")
        favourable = None if label is None else self.classes.index(label)
        scores = read_finite(cases.scores, "The score") if self.takes_scores else None
        decided = pd.Index(self.classes).get_indexer(decisions)
        table = reasons(self.clauses(), self.read(cases), scores, decided, favourable)
        table.insert(0, "decision", decisions)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else table

    def with_fairness(self, fairness: Fairness) -> Self:
        """The same decisions, with the figures of other rows."""
        return replace(self, fairness=fairness)  # type: ignore[type-var]

    def with_scale(self, scale: ScoreScale) -> Self:
        """The same decisions, for scores that are checked against this scale."""
        return replace(self, scale=scale)  # type: ignore[type-var]

    def mirrored(self) -> Self:
        """The rule that gives each score the decision that this one gives minus that score."""
        raise TypeError(f"A rule of kind {self.kind} takes no scores of which lower are better.")

    @property
    def lower_is_better(self) -> bool:
        return self.scale is not None and self.scale.lower_is_better

    def read_scores(self, scores: Any) -> np.ndarray:
        """The user's scores as numbers, unless they are on another scale than in fitting."""
        values = read_scores(scores, self.problem.labels)
        if self.scale is not None:
            self.scale.check(values)
        return values

    def summary(self) -> str:
        heading = f"A rule of kind {self.kind}."
        return heading if self.fairness is None else f"{heading}\n{self.figures}"

    @property
    def figures(self) -> str:
        """What it was asked for, what it reached, and what new people may show."""
        return describe_fairness(self._fitted, self.n_choices)

    @property
    def n_choices(self) -> int:
        """How many free choices could fit the luck of its rows. More widen its printed ranges."""
        return 1

    def to_frame(self) -> pd.DataFrame:
        return self.problem.rates_frame(self.accepted) if self.fairness else pd.DataFrame()

    def shifts(self, cases: Cases) -> list[str]:
        """A sentence for each way in which the input has plainly changed since the fit."""
        return [] if self.scale is None else self.scale.shifts(self.read_scores(cases.scores))

    @property
    def favourable_label(self) -> Any:
        """The `pos_label` of the fit, or else 1 among 0/1 or -1/1 labels. None if it is unknown."""
        if self.fairness is not None:
            labels = self.problem.labels
        elif len(self.classes) == 2:
            labels = BinaryLabels.choose(self.classes, None, matters=False)
        else:
            return None
        return labels.pos_label if labels.chosen else None

    @property
    def needs_group(self) -> bool:
        return False

    @property
    def uses_chance(self) -> bool:
        return False

    @property
    def columns(self) -> list[str] | None:
        return None if self.takes_scores else []

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.classes)

    @property
    def _fitted(self) -> Fairness:
        if self.fairness is None:
            raise AttributeError("The rule was fitted without constraints.")
        return self.fairness

    @property
    def problem(self) -> Problem:
        """The labels, groups, constraints and objective that it was fitted for."""
        return self._fitted.problem

    @property
    def accepted(self) -> np.ndarray:
        """The expected weight that it accepts of each group's negatives and positives."""
        return self._fitted.accepted

    @property
    def objective_value(self) -> float:
        """The objective on the rule's rows."""
        return self._fitted.value

    @property
    def confidence(self) -> float | None:
        """The probability with which the constraints hold in the population, if that is known."""
        certificate = self.fairness and self.problem.certificate
        return certificate.confidence if certificate else None

    @property
    def gap(self) -> float:
        """The largest gap in a constrained rate on the rule's rows."""
        return self.problem.gap(self.accepted)


def check_rule(rule: Any, caller: str) -> None:
    if not isinstance(rule, Rule):
        raise TypeError(
            f"{caller} takes a fitted model's rule_ or tree_; got {type(rule).__name__}."
        )
