"""All that storage, monitoring, SQL and the lazy engines know of a rule."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..evidence import describe_fairness
from ..inputs import BinaryLabels, as_list, class_array, read_finite, read_scores
from ..problem import Fairness, Problem
from ..support import (
    ArrayLike,
    ColumnKey,
    ColumnKeys,
    Label,
    MatrixLike,
    Readable,
    listing,
    shared_entries,
)
from ._clauses import Clause, Condition
from ._reasons import reasons
from ._regions import People, regions_of
from ._scale import ANY_SCORE, ScoreScale

# Every subclass of `Rule` that has been imported, by its name in a file.
KINDS: dict[str, type["Rule"]] = {}

_ENTRIES = {
    "cases": """Cases
        The people to decide on: their X, scores, groups, strata and ids, as far as the rule reads
        them.""",
}


class Cases(NamedTuple):
    """Some people to decide on, as the user gave them. A rule reads what it needs.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), default=None
        The columns that the rule tests.
    scores : array-like of shape (n_samples,), default=None
        The model's scores.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's group.
    control_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's stratum.
    ids : array-like of shape (n_samples,), default=None
        Each person's id, which fixes that person's draw in a randomized rule.

    See Also
    --------
    Rule : Its methods `chances` and `decide` take these.

    Examples
    --------
    >>> Cases(scores=[0.2, 0.9], sensitive_features=["f", "m"]).scores
    [0.2, 0.9]
    """

    X: MatrixLike | None = None
    scores: ArrayLike | None = None
    sensitive_features: ArrayLike | None = None
    control_features: ArrayLike | None = None
    ids: ArrayLike | None = None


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
    takes_scores : bool
        Whether it decides on a model's scores.
    needs_group : bool
        Whether it must be given each person's group to decide.
    uses_chance : bool
        Whether some of its decisions are randomized.
    columns : list of str or None
        The columns of X that it reads, or None if it takes no X.

    See Also
    --------
    save_rule : Writes a rule to a JSON file.
    monitor : Checks a rule on a new batch.
    predict_lazy : Runs a rule inside Dask, Polars or DuckDB.

    Examples
    --------
    >>> import numpy as np
    >>> class AboveHalf(Rule):
    ...     takes_scores = True
    ...     classes = ("no", "yes")
    ...     fairness = None
    ...     def chances(self, cases):
    ...         accepted = np.asarray(cases.scores) > 0.5
    ...         return np.column_stack([~accepted, accepted]).astype(float)
    >>> AboveHalf().decide(Cases(scores=[0.2, 0.9])).tolist()
    ['no', 'yes']
    """

    kind: ClassVar[str]
    takes_scores: ClassVar[bool] = False

    classes: tuple[Label, ...]
    fairness: Fairness | None
    scale: ScoreScale | None = None

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls):
            return
        # By name, so that a class may be defined again, as when a notebook's cell is run twice.
        owner = KINDS.get(cls.kind, cls)
        if owner.__qualname__ != cls.__qualname__:
            raise TypeError(f"The kind {cls.kind!r} belongs to {owner.__qualname__}.")
        KINDS[cls.kind] = cls

    @abstractmethod
    @shared_entries(_ENTRIES)
    def chances(self, cases: Cases) -> np.ndarray:
        """The probability of each decision.

        Parameters
        ----------
        $cases

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes`. They are all 0 or 1, unless the rule is randomized.
        """

    def to_document(self) -> dict[str, Any]:
        """What `save_rule` writes for this kind of rule, beside the keys that all files share.

        Returns
        -------
        dict
            The rule's own keys, as JSON data. A list under ``"groups"`` adds keys to each group.
        """
        raise TypeError(f"{type(self).__name__} has no stored form.")

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        """Rebuild a rule from a file, for `load_rule`.

        Parameters
        ----------
        document : dict
            What `to_document` gave. It is untrusted: raise `ValueError` at a fault.
        classes : tuple
            The labels, sorted.
        fairness : Fairness or None
            What the rule was asked for and what it reached, if it had constraints.

        Returns
        -------
        Rule
            A rule of this class that decides as the saved one did.
        """
        raise TypeError(f"{cls.__name__} has no stored form.")

    @shared_entries(_ENTRIES)
    def decide(self, cases: Cases) -> np.ndarray:
        """Each case's decision. A randomized rule overrides this, to draw by id.

        Parameters
        ----------
        $cases

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes` for each case.
        """
        return self.classes_[self.chances(cases).argmax(axis=1)]

    def clauses(self) -> list[Clause]:
        """The whole rule, for `to_sql` and `explain`.

        Returns
        -------
        list of Clause
            Conditions, each with the decision of those who meet them. No two overlap.
        """
        raise TypeError(f"A rule of kind {self.kind} does not list its clauses.")

    @shared_entries(_ENTRIES)
    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        """The values that the rule's clauses test.

        Parameters
        ----------
        $cases

        Returns
        -------
        dict of str to ndarray
            The values of each column that `clauses` names.
        """
        return {}

    def cases(self, data: MatrixLike | None, **others: ArrayLike | None) -> Cases:
        """The arguments of the rule's `predict`, as the `Cases` that `decide` takes.

        Parameters
        ----------
        data : array-like or None
            X, or the scores if the rule takes no X.
        **others : array-like
            Any of ``scores``, ``sensitive_features``, ``control_features`` and ``ids``.

        Returns
        -------
        Cases
            The same data, each part under its name.
        """
        if self.columns is None and data is not None:
            return Cases(**others | {"scores": data})
        return Cases(data, **others)

    def to_sql(self, dialect: str = "duckdb", *, columns: Mapping[str, str] | None = None) -> str:
        """The rule in SQL. A randomized rule has none.

        Parameters
        ----------
        dialect : str, default="duckdb"
            Any that SQLGlot writes, such as ``"sqlite"``, ``"postgres"`` or ``"snowflake"``.
        columns : dict, default=None
            The table's names, where they differ from the rule's. The scores are ``"score"``, and
            groups and strata that had no name are ``"group"`` and ``"stratum"``. If the rule also
            tests a column named ``score``, the model's scores are ``"model_score"``.

        Returns
        -------
        str
            One expression whose value is the decision, or NULL for an unknown group or score.
        """
        if self.uses_chance:
            raise ValueError(
                "The rule decides some rows by chance, which SQL cannot repeat. Use predict_lazy, "
                "or a method without chance, such as reject option or score adjustment."
            )
        valid_scores = ANY_SCORE if self.scale is None else self.scale.allowed
        return self._write_sql(columns or {}, dialect, valid_scores)

    def _write_sql(
        self, names: Mapping[str, str], dialect: str, valid_scores: tuple[float, float]
    ) -> str:
        """A rule without clauses overrides this."""
        # Late, because it imports SQLGlot.
        from ._sql import write_sql

        return write_sql(self.clauses(), self.classes, names, dialect, valid_scores)

    def explain(
        self,
        X: MatrixLike | None = None,
        *,
        pos_label: Label | None = None,
        fixed_columns: ColumnKeys | None = None,
        **others: ArrayLike | None,
    ) -> pd.DataFrame:
        """Each decision with its reasons, in words that an applicant could be sent.

        An acceptance lists every condition that led to it. A refusal lists only what counted
        against the person, the most important first. A condition did so if those who differ in its
        column, and are otherwise the same, fare better on average.

        For a refusal, ``nearest`` is the least that would have to hold for an acceptance: another
        score if that would do, or else the fewest other columns. It never asks for another group, a
        missing value, a special code, or a move against ``monotonic_cst``, and is missing if
        nothing else would do. If no label is known to be the favourable one, every row gets all its
        conditions and its nearest other decision.

        Parameters
        ----------
        X : array-like, default=None
            The rows to explain, or their scores if the rule takes no X.
        pos_label : int, str or bool, default=None
            The favourable label, if the fit named none.
        fixed_columns : str, int or a list of them, default=None
            Columns of X that a person cannot change, such as age, by name or position.
            ``nearest`` asks for no change in them. They can still be among the ``reasons``.
        **others : array-like
            Whichever of ``scores``, ``sensitive_features``, ``control_features`` and ``ids`` the
            rule's `predict` takes. A randomized rule needs the `ids` that it drew by.

        Returns
        -------
        DataFrame
            For each row, its ``decision``, its ``reasons`` and ``nearest``. A rule on scores adds
            the ``score`` and the ``threshold`` nearest to it.
        """
        fixed = self._fixed_titles(fixed_columns)
        cases = self.cases(X, **others)
        if self.uses_chance and cases.ids is None:
            raise ValueError("The rule decides some rows by chance. Pass the ids that it drew by.")
        decisions = self.decide(cases)
        label = self.favourable_label if pos_label is None else pos_label
        if label is not None and label not in self.classes:
            raise ValueError(f"pos_label={label!r} is not a label: {listing(self.classes)}.")
        favourable = None if label is None else self.classes.index(label)
        decided = pd.Index(self.classes).get_indexer(decisions)
        table = self._reasons(cases, decided, favourable, fixed)
        table.insert(0, "decision", decisions)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else table

    def _reasons(
        self,
        cases: Cases,
        decided: np.ndarray,
        favourable: int | None,
        fixed_columns: frozenset[str],
    ) -> pd.DataFrame:
        """The columns of `explain`, but for the decision. A rule without clauses overrides this.

        `decided` has each row's position in `classes`, and `favourable` is that of the favourable
        label, if it is known. The `fixed_columns` are named as in the rule's conditions.
        """
        scores = read_finite(cases.scores, "The score") if self.takes_scores else None
        people = People(len(decided), self.read(cases), scores)
        regions = regions_of(self.clauses(), self._fitted_weights())
        score_range = None if self.scale is None else (self.scale.low, self.scale.high)
        return reasons(regions, people, decided, favourable, fixed_columns, score_range)

    def _fitted_weights(self) -> Mapping[tuple[Condition, ...], float]:
        """The weight of the fitted rows that meet each clause's conditions, if that is known."""
        return {}

    @property
    def _titles_by_key(self) -> Mapping[ColumnKey, str]:
        """What the rule calls each column of X in fitting, by the user's name or position."""
        return {name: name for name in self.columns or ()}

    def _fixed_titles(self, fixed_columns: ColumnKeys | None) -> frozenset[str]:
        if self.columns is None:
            # It never saw X, so it can check no name, and it asks for no change in any column.
            return frozenset()
        titles = self._titles_by_key
        keys = as_list(fixed_columns)
        # A mask of booleans would otherwise be read as the positions 0 and 1.
        if unknown := [key for key in keys if key not in titles or pd.api.types.is_bool(key)]:
            raise ValueError(
                f"fixed_columns names {listing(unknown)}, but the rule's columns in fit were "
                f"{listing(dict.fromkeys(titles.values()))}."
            )
        return frozenset(titles[key] for key in keys)

    def with_fairness(self, fairness: Fairness) -> Self:
        """The same decisions, with the figures of other rows.

        Parameters
        ----------
        fairness : Fairness
            What the rule was asked for, and what it reaches on those rows.

        Returns
        -------
        Rule
            A copy.
        """
        return self._with("fairness", fairness)

    def with_scale(self, scale: ScoreScale) -> Self:
        """The same decisions, for scores that are first checked against a scale.

        Parameters
        ----------
        scale : ScoreScale
            The range and moments of the scores in fitting, and which way they run.

        Returns
        -------
        Rule
            A copy.
        """
        return self._with("scale", scale)

    def _with(self, name: str, value: object) -> Self:
        """A copy, without anything that was computed from the old value."""
        changed = copy.copy(self)
        for key in vars(self):
            if isinstance(getattr(type(self), key, None), cached_property):
                del vars(changed)[key]
        vars(changed)[name] = value
        return changed

    def mirrored(self) -> Self:
        """The same rule, for scores that run the other way.

        Returns
        -------
        Rule
            It gives a score ``s`` the decision that this rule gives ``-s``.
        """
        raise TypeError(f"A rule of kind {self.kind} takes no scores of which lower are better.")

    @property
    def lower_is_better(self) -> bool:
        """Whether its scores measure risk."""
        return self.scale is not None and self.scale.lower_is_better

    def read_scores(self, scores: ArrayLike) -> np.ndarray:
        """Check scores, and refuse any that is outside the range that the rule takes.

        Parameters
        ----------
        scores : array-like of shape (n_samples,)
            The model's score for each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores as finite floats.
        """
        values = read_scores(scores, self.problem.labels)
        if self.scale is not None:
            self.scale.check(values)
        return values.astype(float, copy=False)

    def summary(self) -> str:
        """What the rule is, what it was asked for and what it reached.

        Returns
        -------
        str
            The lines that ``print`` shows above the rule's table.
        """
        heading = f"A rule of kind {self.kind}."
        return heading if self.fairness is None else f"{heading}\n{self.figures}"

    @property
    def figures(self) -> str:
        """What it was asked for, what it reached, and what new people may show."""
        return describe_fairness(self._fitted, self.n_choices)

    @property
    def n_choices(self) -> int:
        """How many free choices could overfit its rows. More of them widen its printed ranges."""
        return 1

    def to_frame(self) -> pd.DataFrame:
        """The rule as a table.

        Returns
        -------
        DataFrame
            Each group's rates on the rule's rows. It is empty if the rule had no constraints.
        """
        return self.problem.rates_frame(self.accepted) if self.fairness else pd.DataFrame()

    @shared_entries(_ENTRIES)
    def shifts(self, cases: Cases) -> list[str]:
        """How the rule's input has changed since the fit, for `monitor`.

        Parameters
        ----------
        $cases

        Returns
        -------
        list of str
            A sentence for each plain change, such as a shift in the mean score.
        """
        return [] if self.scale is None else self.scale.shifts(self.read_scores(cases.scores))

    @property
    def favourable_label(self) -> Label | None:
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
        """The labels as an array, as scikit-learn has them."""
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
        if self.fairness is None or self.problem.certificate is None:
            return None
        return self.problem.certificate.confidence

    @property
    def gap(self) -> float:
        """The largest gap in a constrained rate on the rule's rows."""
        return float(self.problem.gap(self.accepted))


def rule_in(estimator: object) -> Rule | None:
    """A fitted estimator's own rule or tree, if it has one of this project's."""
    rule = getattr(estimator, "rule_", getattr(estimator, "tree_", None))
    return rule if isinstance(rule, Rule) else None


def check_rule(rule: object, caller: str) -> None:
    """Refuse what is not a rule, such as the estimator that holds one."""
    if not isinstance(rule, Rule):
        raise TypeError(
            f"{caller} takes a fitted model's rule_ or tree_; got {type(rule).__name__}."
        )
