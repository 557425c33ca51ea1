"""The methods that installed packages register, as entry points named `<toolkit>.<method>`."""

from importlib.metadata import entry_points

ENTRY_POINT_GROUP = "fair_odt_adapters.methods"


def available_methods() -> dict[str, list[str]]:
    """The names of the registered methods, by toolkit. Nothing is imported.

    Returns
    -------
    dict of str to list of str
        The sorted names of the methods, under ``"fairlearn"``, ``"aif360"`` and any other toolkit.

    See Also
    --------
    load_method : Imports one of them.

    Examples
    --------
    >>> "reject_option" in available_methods()["aif360"]
    True
    """
    methods: dict[str, list[str]] = {}
    for name in sorted(entry_points(group=ENTRY_POINT_GROUP).names):
        toolkit, _, method = name.partition(".")
        methods.setdefault(toolkit, []).append(method)
    return methods


def load_method(toolkit: str, method: str) -> type:
    """The class that is registered for a toolkit under a name.

    Parameters
    ----------
    toolkit : str
        Whose conventions the class follows, such as ``"fairlearn"`` or ``"aif360"``.
    method : str
        The method's name, such as ``"reject_option"``.

    Returns
    -------
    type
        The class, imported from whichever package registered it.

    See Also
    --------
    available_methods : Lists the names.

    Examples
    --------
    >>> load_method("fairlearn", "reject_option").__name__
    'RejectOptionClassifier'
    """
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=f"{toolkit}.{method}"):
        return entry.load()
    raise ValueError(f"{toolkit}.{method} is not registered. These are: {available_methods()}.")
