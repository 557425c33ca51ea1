"""A proxy's keys in a rule file."""

from ..rules.schema import Share, Strict


class ProxyEntry(Strict):
    test: str
    answer: bool
    group: str
    share: Share
    overall: Share
    strength: Share


class PassedOverEntry(ProxyEntry):
    """The rule does not have this test, so its words cannot be made again on loading."""

    condition: str
