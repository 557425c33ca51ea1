"""One of AIF360's own pre- or in-processors as a scikit-learn classifier, for a review."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import pandas as pd
from aif360.algorithms import Transformer
from aif360.datasets import BinaryLabelDataset
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Trainer,
    check_aligned,
    class_array,
    encode_classes,
    read_columns,
    read_weights,
    to_floats,
)
from fair_odt_plugins.proxies import find_hidden
from fair_odt_plugins.support import ArrayLike, Estimator, Label, MatrixLike, listing

_LABEL = "(label)"


class AIF360Challenger(ClassifierMixin, BaseEstimator):
    """One of AIF360's pre- or in-processors, as a challenger for `compare`.

    The algorithm gets a ``BinaryLabelDataset`` of X and the groups, which must all be numbers. Its
    protected attributes have the names of the columns of `sensitive_features`.

    Parameters
    ----------
    algorithm : aif360.algorithms.Transformer
        An unfitted algorithm from ``aif360.algorithms.preprocessing`` or ``inprocessing``.
    estimator : classifier, default=None
        For a pre-processor, the model to train on the transformed rows. It is not given the groups.
    pos_label : int, str or bool, default=None
        The favourable label. A review passes its own.

    Attributes
    ----------
    algorithm_ : aif360.algorithms.Transformer
        The fitted copy of `algorithm`.
    needs_group : bool
        Whether its decisions on the fitted rows changed with the groups. If they did not, it is
        never given anybody's group again.
    classes_ : ndarray of shape (2,)
        The labels.

    See Also
    --------
    fair_odt_adapters.compare : Takes it in `challengers`.

    Examples
    --------
    >>> from aif360.algorithms.preprocessing import Reweighing
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = AIF360Challenger(Reweighing([{"sex": 0}], [{"sex": 1}]), LogisticRegression())
    >>> X, y, sex = [[0], [1], [2], [3]], [0, 0, 1, 1], pd.Series([0, 1, 0, 1], name="sex")
    >>> model.fit(X, y, sensitive_features=sex).predict(X).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        algorithm: Transformer,
        estimator: Estimator | None = None,
        *,
        pos_label: Label | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.estimator = estimator
        self.pos_label = pos_label

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit a copy of the algorithm, and then any `estimator` on what that gives.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The model's input, as numbers.
        y : array-like of shape (n_samples,)
            The outcomes, as any two labels.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The groups, as numbers, in named columns.
        sample_weight : array-like of shape (n_samples,), default=None
            The dataset's ``instance_weights``.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        self._labels = BinaryLabels.choose(encode_classes(y)[1], self.pos_label, matters=True)
        self.classes_ = class_array(self._labels.classes)
        self._hidden = find_hidden(X, None, sensitive_features)
        groups = _numbers(sensitive_features, "sensitive_features")
        self._one_group = groups.iloc[0]
        self._values = [np.unique(column) for column in groups.to_numpy().T]
        # `_dataset` names the columns with missing values.
        validate_data(self, self._hidden.drop(X), ensure_all_finite=False)
        dataset = self._dataset(X, groups, self._labels.is_positive(y))
        if sample_weight is not None:
            dataset.instance_weights = read_weights(sample_weight)

        self.algorithm_ = copy.deepcopy(self.algorithm)
        with _seeded():
            if self.estimator is None:
                self.algorithm_.fit(dataset)
            else:
                self._train(self.algorithm_.fit_transform(dataset))
        self.needs_group = True
        with _seeded():
            told = self.predict(X, sensitive_features=sensitive_features)
        self.needs_group = False
        with _seeded():
            self.needs_group = bool((self.predict(X) != told).any())
        return self

    def _train(self, transformed: BinaryLabelDataset) -> None:
        weight = transformed.instance_weights
        trainer = Trainer(
            self.estimator,
            _features(transformed),
            self._labels.decode(transformed.labels[:, 0] == 1),
            self._labels,
            sample_weight=None if (weight == 1).all() else weight,
        )
        self._model = trainer.fit().model

    def _dataset(self, X: MatrixLike, groups: pd.DataFrame, y: np.ndarray) -> BinaryLabelDataset:
        frame = pd.concat([_numbers(self._hidden.drop(X), "X"), groups], axis=1)
        frame[_LABEL] = y.astype(float)
        if incomplete := frame.columns[frame.isna().any()].tolist():
            raise ValueError(f"AIF360 takes no NaN, and {listing(incomplete)} has some.")
        names = groups.columns.tolist()
        return BinaryLabelDataset(
            df=frame,
            label_names=[_LABEL],
            protected_attribute_names=names,
            # AIF360 would otherwise take the greatest value in each batch for the privileged one.
            privileged_protected_attributes=[values[-1:] for values in self._values],
            unprivileged_protected_attributes=[values[:-1] for values in self._values],
        )

    def _unlabelled(
        self, X: MatrixLike, sensitive_features: ArrayLike | None
    ) -> BinaryLabelDataset:
        check_is_fitted(self)
        # AIF360 reads the columns by position.
        n_rows = len(
            validate_data(self, self._hidden.drop(X), reset=False, ensure_all_finite=False)
        )
        if not self.needs_group:
            groups = pd.DataFrame(self._one_group.to_dict(), index=range(n_rows))
        elif sensitive_features is None:
            raise ValueError("This algorithm decides by group, so it needs sensitive_features.")
        else:
            check_aligned(X=X, sensitive_features=sensitive_features)
            groups = _numbers(sensitive_features, "sensitive_features")
            groups.columns = self._one_group.index
        return self._dataset(X, groups, np.zeros(n_rows))

    def predict(self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The model's input.
        sensitive_features : array-like of shape (n_samples,), default=None
            The groups, if it `needs_group`.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        dataset = self._unlabelled(X, sensitive_features)
        if self.estimator is None:
            return self._labels.decode(np.ravel(self.algorithm_.predict(dataset).labels) == 1)
        return self._model.predict(_features(self._transform(dataset)))

    @property
    def probabilities_are_decisions(self) -> bool:
        """Whether it decides by chance, so that `predict_proba` is the chance of each decision."""
        return type(self.algorithm).__name__ == "ExponentiatedGradientReduction"

    @available_if(
        lambda self: self.probabilities_are_decisions or hasattr(self.estimator, "predict_proba")
    )
    def predict_proba(
        self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None
    ) -> np.ndarray:
        """The probabilities of the `estimator` after a pre-processor, or of a randomized decision.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The model's input.
        sensitive_features : array-like of shape (n_samples,), default=None
            The groups, if it `needs_group`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        dataset = self._unlabelled(X, sensitive_features)
        if self.probabilities_are_decisions:
            return self._labels.both_columns(self.algorithm_.predict(dataset).scores[:, 0])
        return self._model.predict_proba(_features(self._transform(dataset)))

    def _transform(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        if type(self.algorithm_).transform is Transformer.transform:
            raise ValueError(
                f"{type(self.algorithm_).__name__} has no transform, so it cannot treat a new "
                "person as it did the fitted rows."
            )
        return self.algorithm_.transform(dataset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _numbers(data: MatrixLike, argument: str) -> pd.DataFrame:
    columns = read_columns(data, argument)
    return pd.DataFrame(
        {each.name or f"{argument} {i}": to_floats(each) for i, each in enumerate(columns)}
    )


def _features(dataset: BinaryLabelDataset) -> np.ndarray:
    is_group = np.isin(dataset.feature_names, dataset.protected_attribute_names)
    return dataset.features[:, ~is_group]


@contextmanager
def _seeded() -> Iterator[None]:
    """AIF360 draws from NumPy's global generator, which is left as it was."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
