"""What an option does that neither the requirement nor its cost shows."""

from collections.abc import Iterator

from ._study import BASELINE
from ._tables import ReviewTables


def side_effects(review: ReviewTables, name: str, accepted: str) -> Iterator[str]:
    """Each is a clause that follows the option's name."""
    if harmed := review.classes_with(name, "harms"):
        helped = review.classes_with(name, "helps")
        but = f"narrows the disparity for {'; '.join(helped)}, but " if helped else ""
        yield f"{but}widens the disparity for {'; '.join(harmed)}"
    if ahead := _put_ahead(review, name):
        yield f"reverses the disparity, which the bound allows, for {'; '.join(ahead)}"
    figures = review.table.loc[name]
    today = review.table.loc[BASELINE]
    if figures["levels_down"]:
        block = review.who_pays.loc[name, "net"].argmin()
        before, after = (
            review.by_group.loc[n, "selection_rate"].iloc[block] for n in (BASELINE, name)
        )
        yield (
            f"levels down: the share {accepted} of “{review.study.problem.blocks.name(block)}” "
            f"falls from {before:.1%} to {after:.1%}, and no group's rises"
        )
    if figures["bad_rate_low"] > today["bad_rate_high"]:
        yield (
            f"raises the share of bad outcomes among those {accepted} from "
            f"{today['bad_rate']:.1%} to {figures['bad_rate']:.1%}"
        )


def _put_ahead(review: ReviewTables, name: str) -> list[str]:
    """The classes that were behind their reference, and are now clearly ahead of it."""
    before = review.by_class.xs(BASELINE)["estimate"].tolist()
    after = review.by_class.xs(name)["low"].tolist()
    return [
        part.protected_class
        for (_, part), was, least in zip(review.classes, before, after, strict=True)
        if was < 1 < least
    ]
