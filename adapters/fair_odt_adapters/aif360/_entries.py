"""The docstring entries that the AIF360 algorithms share, for `shared_entries`."""

ENTRIES = {
    "unprivileged_groups": """list of dict
        The unprivileged side, by values of the protected attributes, such as ``[{"sex": 0}]``. A
        row is on it if it matches every key of any one of the dicts.""",
    "privileged_groups": """list of dict
        The privileged side, in the same form. No row may be on both sides.""",
    "dataset_true": """BinaryLabelDataset
        The true labels, the protected attributes and the instance weights.""",
    "dataset_pred": """BinaryLabelDataset
        The same rows, whose scores are the model's probability of the favourable label.""",
    "dataset": """BinaryLabelDataset
        The rows to decide on.""",
}
