"""The docstring entries that the post-processors share, for `shared_entries`."""

from fair_odt_plugins.trees import TREE_ENTRIES

ENTRIES = {
    # Parameters.
    "estimator": """classifier or "precomputed"
        The model whose scores the rule decides on. It is required. With ``"precomputed"``, X is
        the score of the positive class.""",
    "time_limit": """float
        Seconds for finding the rule, apart from training and scoring the model. After that the
        best feasible rule so far is kept, with a warning. If there is none, `fit` raises
        `TimeoutError`.""",
    "confidence": """float
        If set, the constraints hold in the population with this probability, or `fit` raises
        `InfeasibleConstraintError`. Some rows are set aside to certify the rule. The rows must be
        independent and unweighted, and must not have trained a model that is fitted already.""",
    "prefit": """bool
        Whether `estimator` is fitted already. If so, all the rows given to `fit` are for the rule,
        and should be rows that the model has not seen.""",
    "cv": """int or cross-validation splitter
        How to hold rows out from the model's training, for the rule to learn from. The last test
        folds are held out, as many as come nearest to a third of the rows. With None, a third of
        each group's positives and negatives are.""",
    "predict_method": """{"auto", "predict_proba", "decision_function", "predict"}
        The model's method that gives the scores. ``"auto"`` is the first of these that it has.""",
    "lower_is_better": """bool
        Whether the scores measure risk, as a probability of default does. The rule then accepts
        low scores, and its thresholds are on their own scale.""",
    "score_range": """(float, float)
        The least and the greatest score that there can be, such as ``(300, 850)``. The rule refuses
        any other. ``(0, 1)`` declares probabilities. By default, it refuses only a score that is
        far from those in `fit`.""",
    "score_column": """str or int
        With ``"precomputed"``, the column of X that holds the positive class's score, by name or
        position. None means the one column that holds no groups and is not named for the rule.""",
    "monotonic_cst": """dict or array-like of int
        1 for a column where a higher value must never count against a person, and -1 where it must
        never count for them. Give a dict by name or position, or an entry for each column of X.
        It binds the correction, so the decisions are monotone if the model's scores are too.""",
    "min_score": """float
        Nobody with a worse score from the model is accepted, whatever the correction. A
        classifier's score is that of `pos_label`. With `lower_is_better`, this is a maximum.""",
    "special_codes": TREE_ENTRIES["special_codes"],
    "max_proxy_strength": """float or None
        The rule passes over any test, alone or with others, that reveals a group more strongly
        than this, and lists it in ``rule_.passed_over``. A strength of 0 says nothing of the group,
        and 1 identifies it. None allows every test.""",
    # The arguments of methods.
    "X": """array-like of shape (n_samples, n_features)
        The model's input. With ``estimator="precomputed"``, it holds the scores.""",
    "sensitive_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. With several columns, each combination of values is a group. It is not
        needed if `sensitive_columns` is set.""",
    "weights": """array-like of shape (n_samples,)
        The cost of getting each row wrong, such as a loan's size. It counts in the rule's
        objective, and neither in the rates nor in training the model.""",
    "feature_names": """list of str
        A name for each column of X. None means the names seen in `fit`.""",
    "fontsize": TREE_ENTRIES["fontsize"],
    # Fitted attributes.
    "estimator_": """classifier or "precomputed"
        The fitted model, whose scores the rule was fitted on.""",
    "rule_rows_": """ndarray of int
        The positions in X of the rows that the rule's figures are from.""",
    "classes_": """ndarray of shape (2,)
        The labels, sorted.""",
    "n_features_in_": """int
        The number of columns that the model saw. It exists only if the model has it.""",
    "feature_names_in_": """ndarray of shape (n_features_in_,)
        The names of the columns that the model saw. It exists only if the model has it.""",
}

# In the methods that decide, and in `score`.
DECIDING_ENTRIES = {
    "sample_weight": """array-like of shape (n_samples,)
        How many times each row counts.""",
    "sensitive_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group, if the rule decides by it and `sensitive_columns` is not set.""",
    "control_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's stratum, if the rule decides by the group and `fit` was given strata.""",
}
