"""What the peers of both toolkits can take of a review's question."""

from fair_odt_plugins.problem import PARITIES, Parity

from ._study import NEEDS_GROUPS, CannotDo, Study


def only_parity(study: Study) -> Parity:
    """The one constraint, for a peer that takes no more."""
    first, *others = study.problem.constraints
    is_plain = type(first) is Parity and first.name in PARITIES and not first.scope
    if others or not is_plain or study.question.asked_rate is not None:
        raise CannotDo("It takes one plain parity, and no floor, reference group or approval rate.")
    assert isinstance(first, Parity)
    return first


def rate_names(study: Study) -> tuple[str, ...]:
    return tuple(rate.name for rate in study.problem.constraints[0].rates)


def check_known(study: Study) -> None:
    """For a method that takes no unknown or estimated group, and no missing outcome."""
    blocks = study.problem.blocks
    if blocks.groups.has_missing or blocks.overlap is not None:
        raise CannotDo(NEEDS_GROUPS)
    if study.both.whole.has_outcome is not None:
        raise CannotDo("It needs every row's outcome.")


def unheeded(study: Study, *heeded: str) -> str:
    """What the question has that a peer cannot take, for the end of what it is asked."""
    per_row = study.both.per_row
    if "control_features" in per_row and "control_features" not in heeded:
        raise CannotDo("It takes no strata.")
    check_known(study)
    is_given = {
        "objective": study.problem.objective != "accuracy_score",
        "confidence": study.question.confidence is not None,
        "weights": "weights" in per_row,
        "sample_weight": "sample_weight" in per_row,
        "approval rate": study.held_rate is not None,
    }
    left = [name for name in is_given if is_given[name] and name not in heeded]
    return f"; it is not given the {', '.join(left)}" if left else ""
