"""The two answers of a review."""

from collections.abc import Callable

from ._picks import Picks
from ._sentences import Writer


class Conclusion(Picks):
    """Whether the present model meets the requirement, which alternatives do, and the fairest.

    Attributes
    ----------
    present : {"held", "broken", "undecided"}
        The verdict on the present model.
    meeting : list of str
        The alternatives that are confirmed to meet it, keep any approval rate, and beat having no
        model, cheapest first. The chance that any of them really fails is at most 5%.
    cheapest : str or None
        The first of those.
    cheapest_blind : str or None
        The first that reads no group, and no close proxy beyond those in the present score.
    fairest : str or None
        The alternative with the least disparity, among those that are confirmed to have less than
        the present model and to lose at most `max_loss`. The chance that either is false of it is
        at most 5%. It need not meet the requirement.
    fairest_blind : str or None
        The same, among those that read no group.
    useless : list of str
        The alternatives that are confirmed to meet it, but do no better than having no model.
    incomplete : list of str
        The methods that failed or ran out of time.
    more_rows : dict
        For the present model, and for the best alternative and the best blind one that the data
        leave open, about how many more test rows would settle it; infinite if no likely number
        would.
    costs : dict
        For each alternative above, its cost against the present model, in words.
    review : Comparison
        What it was drawn from.

    See Also
    --------
    compare : Makes one, as its result's ``conclusion``.

    Examples
    --------
    >>> from fair_odt_adapters import compare
    >>> X = {"score": [0.2, 0.4, 0.6, 0.8] * 500}
    >>> y, sex = [0, 1, 1, 1] * 500, ["f", "f", "f", "m"] * 500
    >>> review = compare("precomputed", X["score"], y, sensitive_features=sex, methods=[])
    >>> review.conclusion.sentences()[0]
    'The present model does not meet the requirement.'
    """

    @property
    def costs(self) -> dict[str, str]:
        names = filter(None, [*self.meeting, self.fairest, self.fairest_blind])
        return {name: Writer(self, str, None).cost(name) for name in names}

    def sentences(
        self, title: Callable[[str], str] = str, accepted: str | None = None
    ) -> list[str]:
        """The answer in words.

        Parameters
        ----------
        title : callable
            Gives what to call a method, from its name.
        accepted : str, default=None
            Your word for the favourable decision.

        Returns
        -------
        list of str
        """
        return Writer(self, title, accepted).answer().sentences()

    def __str__(self) -> str:
        return "\n".join(self.sentences())
