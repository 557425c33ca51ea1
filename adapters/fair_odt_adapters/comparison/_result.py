"""The result of a comparison: its tables, with their conclusion, picture and page."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from fair_odt_plugins.support import Canvas, ReadableWithPage, shared_entries, write_or_return

from ._conclusion import Conclusion, conclude
from ._frontier import plot_frontier
from ._report import render
from ._tables import ReviewTables
from ._tradeoff import varied

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(ReviewTables, ReadableWithPage):
    """The result of `compare`. Every figure is from an option's own decisions on the test rows.

    Parameters
    ----------
    splits : iterator
        Each split's rows and runs. Call `compare`, which makes all of these arguments.
    methods : dict
        Each method's toolkit and title, by name.
    n_splits : int
        How many splits were asked for.

    Attributes
    ----------
    conclusion : Conclusion
        The answer. Print it, or see ``present``, ``cheapest``, ``fairest`` and the others.
    models : dict
        By method, the fitted object that was measured, with any cut-off of its own. Its ``predict``
        takes X, and ``sensitive_features`` if it decides by group.
    table : DataFrame
        By method: ``accuracy``, ``gap``, ``ratio`` and any ``lowest_rate``, each with its ``_low``
        and ``_high`` end; the ``objective``, its paired ``difference`` from the present model's,
        and its ``cost``, which gives no credit for another approval rate; its ``gain`` in the gap
        or the ratio; ``auc``; the ``bad_rate`` among the accepted; with `weights`, their sums as
        ``total_accepted``, ``total_bad_accepted`` and ``total_good_refused``; the
        ``newly_accepted`` and ``newly_refused``, each with its mean present ``_score``; with
        missing outcomes, how many of the first are ``without_outcome``, and which figures are
        ``estimated``; ``selection_rate``, and whether it ``keeps_rate``;
        ``bound`` ("held", "broken" or "undecided"), and whether it
        is ``confirmed`` once all the rules are allowed for; whether it is confirmed as ``fairer``
        within `max_loss`; the protected classes that it ``helps`` and ``harms``; ``needs_group``,
        and the ``close_proxies`` that it reads; the share decided ``by_chance``; ``levels_down``;
        the columns whose effect it ``reverses``;
        ``toolkit``, ``fit_seconds``, what it was ``asked``, its warnings as ``notes``, and its
        ``error``.
    by_constraint : DataFrame
        By method and constraint: the ``estimate`` of its figure, ``low``, ``high`` and ``status``.
    by_class : DataFrame
        The same by method, constraint and class, with a row for each group that a constraint
        compares with its reference. It adds the ``gain`` on the present model, with both ends, and
        the ``effect``, which is "helps" or "harms" if that is clear.
    drivers : DataFrame
        By column, the largest first, and then ``"(unexplained)"``: its part of the ``gap`` in the
        present model's mean score between the groups ``ahead`` and ``behind``, and that part's
        ``share``; the ``cost_without`` its effect; and the ``group_auc`` of the column alone.
    drivers_by_constraint : DataFrame
        The same by constraint and column, for the two groups that each finds furthest apart.
    frontier : DataFrame
        By method and step, from tight to loose, every rule that was tried: its figures and
        ``cost``, whether it is ``confirmed`` and ``fairer``, and its name as an ``option``.
    by_group : DataFrame
        By method and group: each rate, and ``precision``, with its interval.
    who_pays : DataFrame
        By method and group: the expected number of decisions changed from the unmitigated model's
        ``to_positive`` and ``to_negative``, and the ``net`` change as a share of the group.
    by_split : DataFrame
        By method and split: the main figures, and ``bound``. Split 0 is that of all the above.
    unknown_rows : int
        How many of all the given rows lack a group.
    unknown_values : dict
        For each sensitive column, the rows of each value that was taken for an unknown group.
    test_rows : ndarray
        The positions of the test rows in X, or in a test set of your own.
    approval_range : (float, float) or None
        The least and the most of the test rows that an alternative may accept.
    small_groups : list
        The groups with too few test rows to judge a constrained rate.
    fingerprints : list of str
        A hash of the data, and of any test set of your own.

    See Also
    --------
    compare : Makes one.
    Conclusion : Its answer.

    Examples
    --------
    >>> from fair_odt_adapters import compare
    >>> X = pd.DataFrame({"score": [0.2, 0.4, 0.6, 0.8] * 500})
    >>> y, sex = [0, 1, 1, 1] * 500, ["f", "f", "f", "m"] * 500
    >>> review = compare("score", X, y, sensitive_features=sex, methods=[], verbose=False)
    >>> review.table.index.tolist()
    ['unmitigated', 'best_constant']
    """

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self)

    @shared_entries()
    def plot(self, ax: "Canvas | None" = None, *, names: Mapping[str, str] | None = None) -> "Axes":
        """Draw every option as a point on its method's path, by its figure and its cost.

        Parameters
        ----------
        $ax
        names : dict, default=None
            The methods to draw, and what to call each. By default, all of them.

        Returns
        -------
        matplotlib Axes
        """
        return plot_frontier(self, names or {name: name for name in self.models}, ax)

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        decisions: tuple[str, str] | None = None,
        model_name: str | None = None,
    ) -> str | None:
        """Write a self-contained report for readers who do not code.

        Parameters
        ----------
        path : str or path, default=None
            Where to write it.
        decisions : (str, str), default=None
            Your words for the favourable decision and the other, such as
            ``("approved", "declined")``.
        model_name : str, default=None
            What you call the model.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        return write_or_return(render(self, self.conclusion, decisions, model_name), path)

    def summary(self) -> str:
        study = self.study
        lines = [f"Asked: {study.question.request}. Scored on {len(study.test.y):,} held-out rows."]
        lines.append(str(self.conclusion))
        by_error: dict[str, list[str]] = {}
        for name, run in self.runs.items():
            if run.error is not None and not run.failed:
                by_error.setdefault(run.error, []).append(name)
        lines += [
            f"No result from {', '.join(names)}: {error}" for error, names in by_error.items()
        ]
        return "\n".join([*lines, "Every option:"])

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def shown_frame(self) -> pd.DataFrame:
        question = self.study.question
        figure = varied(question.constraints, question.tol)[0].column
        shown = [figure, "bound", "objective", "cost", "selection_rate", "needs_group", "by_chance"]
        table = self.table.loc[list(self.models)]
        if self.study.on_test.part.chance is None:
            return table[list(dict.fromkeys(shown))]
        shown[4:4] = ["cost_low", "cost_high"]
        estimated = {column for name in self.models for column in self.estimated_figures(name)}
        marked = {column: f"{column} (est.)" for column in estimated}
        return table[list(dict.fromkeys(shown))].rename(columns=marked)
