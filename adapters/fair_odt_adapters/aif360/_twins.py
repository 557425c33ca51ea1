"""An AIF360 algorithm takes the parameters of its twin, the scikit-learn estimator that it runs."""

import functools
import inspect
import re
from collections.abc import Callable, Collection
from typing import TypeVar

from fair_odt_plugins.support import shared_entries

from ._entries import ENTRIES

Algorithm = TypeVar("Algorithm", bound=type)

# The twins' parameters that the datasets settle: they hold the scores, which are probabilities of
# the favourable label, and they name that label and the groups.
_SETTLED_BY_DATASETS = frozenset(
    {
        "estimator",
        "prefit",
        "cv",
        "predict_method",
        "score_column",
        "lower_is_better",
        "pos_label",
        "sensitive_columns",
        "missing_groups",
        "missing_labels",
    }
)

# In a numpydoc section: a name, its type without the default, and the indented lines below.
_ENTRY = re.compile(r"^(\w+) : (.+?)(?:, default=.*)?((?:\n +.+)+)", re.MULTILINE)


def parameters_of(twin: type, *, without: Collection[str] = ()) -> Callable[[Algorithm], Algorithm]:
    """A class decorator that puts the twin's parameters in place of the constructor's ``**params``.

    They show in its signature, and any other keyword is refused. The constructor is given all of
    them, with the twin's defaults. Their docstring entries replace the line ``$twin_parameters``.

    Left out are those that the datasets settle, those that the constructor names itself, and those
    in `without`.
    """

    def decorate(algorithm: Algorithm) -> Algorithm:
        constructor = inspect.getattr_static(algorithm, "__init__")
        signature = inspect.signature(constructor)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        left_out = {*_SETTLED_BY_DATASETS, *signature.parameters, *without}
        taken = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(twin).parameters.values()
            if parameter.name not in left_out
        ]
        _set_constructor(algorithm, constructor, signature.replace(parameters=[*own, *taken]))

        entries = _parameter_entries(twin)
        if algorithm.__doc__:  # Python's -OO removes docstrings.
            lines = [f"${parameter.name}" for parameter in taken if parameter.name in entries]
            text = inspect.cleandoc(algorithm.__doc__)
            algorithm.__doc__ = text.replace("$twin_parameters", "\n".join(lines))
        return shared_entries(entries, ENTRIES)(algorithm)

    return decorate


def _set_constructor(
    algorithm: type, constructor: Callable[..., None], signature: inspect.Signature
) -> None:
    """Give the class an `__init__` that has this signature, and that calls `constructor`."""

    @functools.wraps(constructor)
    def checked_constructor(*args: object, **keywords: object) -> None:
        try:
            arguments = signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"{algorithm.__name__}() {error}") from None
        arguments.apply_defaults()
        constructor(*arguments.args, **arguments.kwargs)

    vars(checked_constructor)["__signature__"] = signature
    setattr(algorithm, "__init__", checked_constructor)  # noqa: B010


def _parameter_entries(twin: type) -> dict[str, str]:
    """The Parameters section of the twin's docstring, as a table for `shared_entries`."""
    _, _, from_section_on = (inspect.getdoc(twin) or "").partition("Parameters\n----------\n")
    section, _, _ = from_section_on.partition("\n---")
    return {name: kind + text for name, kind, text in _ENTRY.findall(section)}
