"""The result of a comparison: its tables, with their conclusion, picture and page."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.problem import (
    Constraint,
    UnsupportedConstraintError,
)
from fair_odt_plugins.support import Canvas, Readable, listing, shared_entries

from ._conclusion import Conclusion, conclude
from ._report import Tradeoff, render
from ._study import BASELINE, CONSTANT
from ._tables import ReviewTables
from ._tradeoff import has_tradeoff, plot_tradeoff, tradeoff_curve, varied

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each point of a trade-off curve may take this long.
_SECONDS_A_POINT = 2


class Comparison(ReviewTables, Readable):
    """The result of `compare`. Every figure is from an option's own decisions on the test rows.

    Parameters
    ----------
    splits : iterator
        Each split's rows and runs. Call `compare`, which makes all of these arguments.
    methods : dict
        Each method's toolkit and title, by name.
    fingerprints : list of str
        The hashes of the data.
    n_splits : int
        How many splits were asked for.

    Attributes
    ----------
    conclusion : Conclusion
        The answer. Print it, or see ``present``, ``meeting``, ``cheapest`` and ``cheapest_blind``.
    models : dict
        By method, the fitted object that was measured, with any cut-off of its own. Its ``predict``
        takes X, and ``sensitive_features`` if it decides by group.
    table : DataFrame
        By method: ``accuracy``, ``gap``, ``ratio`` and any ``lowest_rate``, each with its ``_low``
        and ``_high`` end; the ``objective``, its paired ``difference`` from the present model's,
        and its ``cost``, which gives no credit for another approval rate; ``selection_rate``, and
        whether it ``keeps_rate``; ``bound`` ("held", "broken" or "undecided"), and whether it is
        ``confirmed`` once all the alternatives are allowed for; ``needs_group``, and the
        ``close_proxies`` that it reads; the share decided ``by_chance``; ``levels_down``;
        ``toolkit``, ``fit_seconds``, what it was ``asked``, its warnings as ``notes``, and its
        ``error``.
    by_constraint : DataFrame
        By method and constraint: the ``estimate`` of its figure, ``low``, ``high`` and ``status``.
    by_group : DataFrame
        By method and group: each rate, and ``precision``, with its interval.
    who_pays : DataFrame
        By method and group: the expected number of decisions changed from the unmitigated model's
        ``to_positive`` and ``to_negative``, and the ``net`` change as a share of the group.
    by_split : DataFrame
        By method and split: the main figures, and ``bound``. Split 0 is that of all the above.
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

    @cached_property
    def bounded(self) -> list[Constraint]:
        """The constraints whose figure is drawn."""
        return varied(self.study.question.constraints, self.study.question.tol)

    @cached_property
    def tradeoffs(self) -> dict[str, pd.DataFrame]:
        """The `tradeoff_curve` of each of this project's post-processors."""
        study = self.study
        first = self.bounded[0]
        if first.share_accepted:
            return {}
        test = {"X": study.test.X, "y": study.test.y, **study.test.per_row}
        part = study.calibration
        curves = {}
        for name, model in self.models.items():
            if not self.methods[name].has_curve or not has_tradeoff(model):
                continue
            has_same_figure = varied(model.constraints, model.tol)[0].measure == first.measure
            if getattr(model, "prefit", False) and has_same_figure:
                model = clone(model).set_params(confidence=None, time_limit=_SECONDS_A_POINT)
                with warnings.catch_warnings(), suppress(UnsupportedConstraintError):
                    warnings.simplefilter("ignore", UserWarning)
                    curves[name] = tradeoff_curve(
                        model, part.X, part.y, tols=self._curve_bounds(), test=test, **part.per_row
                    )
        return curves

    def _curve_bounds(self) -> list[float]:
        """From nearly the fairest value to just past today's, closer together at the fair end."""
        first = self.bounded[0]
        fairest = 1 if first.greater_is_better else 0
        today = self.table.loc[BASELINE, first.column]
        furthest = np.fmax.reduce([abs(today - fairest), abs(first.limit - fairest), 0.02])
        distances = (furthest * np.linspace(0.2, 1.05, 8) ** 2).clip(0, 1)
        return sorted({*np.abs(fairest - distances).round(4).tolist(), first.limit})

    @shared_entries()
    def plot(self, ax: "Canvas | None" = None, *, names: Mapping[str, str] | None = None) -> "Axes":
        """Draw every method as a point, and the post-processors' trade-off curves.

        Parameters
        ----------
        $ax
        names : dict, default=None
            The methods to draw, and what to call each. By default, all of them.

        Returns
        -------
        matplotlib Axes
        """
        first = self.bounded[0]
        names = names or {name: name for name in self.models}
        curves = {names[name]: curve for name, curve in self.tradeoffs.items() if name in names}
        points = self.table.loc[list(names)].rename(index=names)
        has_one_limit = len({constraint.limit for constraint in self.bounded}) == 1
        limit = first.limit if has_one_limit else None
        return plot_tradeoff(curves, points, tol=limit, figure=first.column, ax=ax)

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
        page = render(
            self, self.conclusion, Tradeoff(self.plot, list(self.tradeoffs)), decisions, model_name
        )
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def summary(self) -> str:
        study = self.study
        lines = [f"Asked: {study.question.request}. Scored on {len(study.test.y):,} held-out rows."]
        lines.append(str(self.conclusion))
        unconfirmed = self.table.query("bound == 'held'").drop(
            [BASELINE, CONSTANT], errors="ignore"
        )
        if names := [name for name, sure in unconfirmed["confirmed"].items() if not sure]:
            lines.append(f"Held alone, but not allowing for all that were tried: {listing(names)}.")
        if self.small_groups:
            lines.append(f"Groups that are too small to judge: {listing(self.small_groups)}.")
        by_error: dict[str, list[str]] = {}
        for name, run in self.runs.items():
            if run.error is not None:
                by_error.setdefault(run.error, []).append(name)
        lines += [
            f"No result from {', '.join(names)}: {error}" for error, names in by_error.items()
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def shown_frame(self) -> pd.DataFrame:
        figure = self.bounded[0].column
        shown = [figure, "bound", "objective", "cost", "selection_rate", "needs_group", "by_chance"]
        return self.table.loc[list(self.models), list(dict.fromkeys(shown))]
