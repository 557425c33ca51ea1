"""The docstring entries that the tree estimators share, for `shared_entries`."""

TREE_ENTRIES = {
    # The parameters of every tree estimator.
    "depth": """int
        The most tests on a path from the root to a leaf. The exact search takes at most 8.""",
    "_lambda": """float
        The penalty for each split, from 0 to 1. The tree maximises
        ``(1 - _lambda) * (weight of the correct rows) - _lambda * splits``, so larger values give
        fewer splits.""",
    "obj_mode": """{"acc", "balance", "custom", "weighted"}
        The weight of a correct row. With ``"acc"`` it is 1. With ``"balance"`` it is
        1 / (number of classes × size of the row's class), which gives balanced accuracy. With
        ``"custom"``, or its synonym ``"weighted"``, it is the row's entry of `weights`.""",
    "time_limit": """float
        Seconds for all of `fit`, which then returns the best tree so far and warns.""",
    "num_threads": """int
        How many threads to use. None means one for each core.""",
    "verbose": """bool
        Whether to show the best tree's value and the bound as they improve.""",
    # Those of the trees that take constraints.
    "objective": """str or ErrorCosts
        What to maximise in place of the weight of the correct rows: ``"accuracy_score"``,
        ``"balanced_accuracy_score"``, ``"selection_rate"``, ``"true_positive_rate"``,
        ``"true_negative_rate"``, or minus the mean of an `ErrorCosts`. It needs two classes. It is
        a mean over the rows, so keep `_lambda` small. With None, `obj_mode` decides.""",
    "constraints": """str, Constraint or a list of them
        What must hold on the fitted rows. A name, such as ``"demographic_parity"`` or
        ``"equalized_odds"``, is bounded by `tol`. An object, such as a `Parity`, a `MinimumRate` or
        a `Capacity`, carries its own bound. Constraints need two classes.""",
    "confidence": """float
        If set, the constraints hold in the population with this probability, or `fit` raises
        `InfeasibleConstraintError`. Some rows are set aside to certify the tree. The rows must be
        independent and unweighted.""",
    "pos_label": """int, str or bool
        The favourable label. It is asked for if the result depends on it and the labels are not
        0/1, -1/1 or boolean. The tree keeps it, for `explain` and `predict_lazy`.""",
    "sensitive_columns": """str, int or a list of them
        The columns of X to read the groups from, by name or position, in place of
        ``sensitive_features``. They may hold any values and are never split on. `predict` takes X
        with them or without.""",
    "max_proxy_strength": """float or None
        Under constraints, no node may reveal a group more strongly than this, where 0 says nothing
        of the group and 1 identifies it. A test that would, alone or after others, is passed over
        and listed in ``tree_.passed_over``. The tree is then the best one of the other tests. None
        allows every test, though never one on a column that holds the groups.""",
    # Those of the exact search.
    "min_samples_leaf": """int
        The fewest rows in a leaf. Above 1, each row counts `sample_weight` times.""",
    "min_precision": """float
        The least share of `pos_label` among the fitted rows of every leaf that decides for it. It
        keeps the tree from meeting a bound by accepting people who are very unlikely to be
        positive.""",
    "max_splits": """int or "auto"
        The most splits in the tree. With None, only `depth` limits its size. With ``"auto"``, it is
        chosen on held-out rows, within `time_limit`.""",
    "max_thresholds": """int
        How many thresholds each numeric column starts with. Two thirds are chosen by information
        gain and the rest by quantile, and they are then refined around the best tree. A category
        has one test, and there can be 2,000 tests in all. From depth 5, a raw table of over 64
        tests keeps those that boosting chooses: ten times this number, or seven times under
        constraints.""",
    "special_codes": """dict or list
        Numbers that are not amounts, such as -9 for "no record". Each is a category with an ``=``
        test of its own, and fails every ``<=`` test. Give them by column name or position, as in
        ``{"months": [-9, -8]}``, or as one list for every numeric column. A dict such as
        ``{-9: "no record"}``, in place of a list, gives the words for `explain`.""",
    # Those of the integer programs.
    "solver": """{"auto", "gurobi", "highs"}
        ``"auto"`` is Gurobi if it is installed and its licence accepts the model, else HiGHS.""",
    "accelerate": """bool
        Whether the exact search supplies a starting tree and subtree bounds. If false, the solver
        gets the paper's model alone.""",
    "solver_params": """dict
        The solver's own parameters, by its own names. Set `solver` with them.""",
    "gurobi_env": """gurobipy.Env
        An environment to solve in. It is left open, and is not pickled.""",
    # The arguments of methods.
    "X": """array-like of shape (n_samples, n_features)
        The rows: a data frame, an array or a sparse matrix.""",
    "y": """array-like of shape (n_samples,)
        The true outcomes, as any labels. Constraints and `objective` need exactly two.""",
    "weights": """array-like of shape (n_samples,)
        The cost of getting each row wrong, such as a loan's size. It needs ``obj_mode="custom"``
        or an `objective`. It counts in the objective, and not in the rates.""",
    "feature_names": """list of str
        A name for each column of X. None means the names seen in `fit`.""",
    "class_names": """list
        A name for each class, in sorted order. None means the labels themselves.""",
    "fontsize": """float
        The size of the text. By default, the largest that fits.""",
    # Fitted attributes.
    "tree_": """Tree
        The fitted tree. It can be printed, saved and monitored without the estimator.""",
    "status_": """str
        ``"optimal"`` if no tree of the tests that were not passed over is better. Otherwise it is
        the limit that stopped the proof: ``"time_limit"`` or ``"memory_limit"``.
        A solver's own parameters can also give ``"gap_limit"``, ``"node_limit"``,
        ``"solution_limit"`` or ``"solver_limit"``.""",
    "objective_value_": """float
        The tree's objective, computed again from the data.""",
    "objective_bound_": """float
        An upper bound on the objective of every feasible tree.""",
    "optimality_gap_": """float
        ``(objective_bound_ - objective_value_) / abs(objective_value_)``. It is 0 for a tree that
        is proved optimal.""",
    "solver_": """{"gurobi", "highs"}
        The solver that ran.""",
    "proved_by_": """{"search", "gurobi", "highs"} or None
        What proved the tree optimal, if anything did.""",
    "n_lazy_cuts_": """int
        How many lazy constraints the solver was given.""",
    "rule_rows_": """ndarray of int
        The positions in X of the rows that the tree's rates were measured on. It exists only
        after a fit with constraints.""",
    "classes_": """ndarray of shape (n_classes,)
        The labels, sorted.""",
    "n_features_in_": """int
        The number of columns seen in `fit`.""",
    "feature_names_in_": """ndarray of shape (n_features_in_,)
        The names of the columns seen in `fit`. It exists only if they all were text.""",
}

# For the methods that predict, to which a Pipeline or a scorer may hand the groups.
PREDICT_ENTRIES = {
    "X": TREE_ENTRIES["X"],
    "sensitive_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Not used, since a tree decides without the groups. It is accepted so that a tree can be
        called as a post-processor is.""",
}
