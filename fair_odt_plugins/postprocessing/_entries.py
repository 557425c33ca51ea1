"""Docstring entries that the post-processors' rules share."""

RULE_ENTRIES = {
    "fairness": """Fairness
        What the rule was asked for, and what it reached on its own rows.""",
    "scale": """ScoreScale or None
        What the rule saw of the scores in fitting, and which way they run.""",
    "reached_time_limit": """bool
        Whether the search stopped at its time limit, so that a better rule may exist.""",
    "steps": """tuple of Steps
        For each group, its rising ``thresholds``, and the ``probabilities`` of acceptance below,
        between and above them.""",
    "draw_key": """int
        With an id, it fixes a randomized decision. Give it to a refit to keep everybody's draw.""",
    "has_tied_draws": """bool
        Whether so many people share scores whose decision is randomized that the rates would not
        hold if they shared their draws too. A small call with an integer seed is then refused.""",
    "seeds_by_call": """bool
        Whether an integer seed is mixed with all of a call's scores, so that calls share no
        draws.""",
    "scores": """array-like of shape (n_samples,) or (n_samples, 1)
        The model's score for the favourable label, on the same scale as in fitting.""",
    "control_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's stratum, if there were strata in fitting.""",
}

# For the rules that decide from X, and never from the group.
BLIND_RULE_ENTRIES = {
    "X": """array-like of shape (n_samples, n_features)
        The rows to decide on, with the columns that the rule reads.""",
    "sensitive_features": """array-like
        Not used. It is accepted so that all rules can be called alike.""",
}
