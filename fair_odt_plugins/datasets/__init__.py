"""Two public data sets from the UCI Machine Learning Repository, bundled under CC BY 4.0."""

from importlib.resources import as_file, files

import pandas as pd

__all__ = ["load_adult", "load_german_credit"]


def _load(name: str) -> pd.DataFrame:
    with as_file(files(__name__) / f"{name}.csv.gz") as path:
        return pd.read_csv(path, keep_default_na=False, na_values=[""])


def load_adult() -> pd.DataFrame:
    """Adult: 48,842 people from the 1994 US census.

    The label is ``income``, ``"<=50K"`` or ``">50K"``. The usual groups are ``sex`` and ``race``.
    ``fnlwgt`` is a survey weight, not a feature. ``workclass``, ``occupation`` and
    ``native_country`` have missing values. The first 32,561 rows are the original training set.

    Returns
    -------
    DataFrame of shape (48842, 15)
        A row for each person, with the features, the groups and the label.

    See Also
    --------
    load_german_credit : A much smaller data set, about loans.

    References
    ----------
    Becker, B. and Kohavi, R. (1996). Adult. UCI Machine Learning Repository.
    https://doi.org/10.24432/C5XW20. CC BY 4.0.

    Examples
    --------
    >>> load_adult().shape
    (48842, 15)
    """
    return _load("adult")


def load_german_credit() -> pd.DataFrame:
    """German credit: 1,000 loan applicants, with the original codes spelled out.

    The label is ``credit``, ``"good"`` or ``"bad"``. The usual groups come from ``age`` and from
    ``personal_status``, whose values start with the applicant's sex.

    Returns
    -------
    DataFrame of shape (1000, 21)
        A row for each applicant, with the features, the groups and the label.

    See Also
    --------
    load_adult : A much larger data set, about incomes.

    References
    ----------
    Hofmann, H. (1994). Statlog (German Credit Data). UCI Machine Learning Repository.
    https://doi.org/10.24432/C5NC77. CC BY 4.0.

    Examples
    --------
    >>> load_german_credit().shape
    (1000, 21)
    """
    return _load("german_credit")
