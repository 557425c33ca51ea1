"""The close proxies that a fit passed over, as any rule prints and stores them."""

from collections.abc import Iterable, Mapping, Sequence

from ..columns import Features
from ..support import listing
from ._tests import Proxy

_MOST_TESTS_PRINTED = 10


def passed_over_text(passed_over: Sequence[Proxy], features: Features) -> str:
    """A line for a rule's summary, which names every column and its first few tests."""
    titles = sorted((feature.title for feature in features.columns), key=len, reverse=True)
    by_column: dict[str, list[str]] = {}
    for test in dict.fromkeys(proxy.test for proxy in passed_over):
        by_column.setdefault(next(filter(test.startswith, titles), test), []).append(test)
    named = "; ".join(listing(tests, _MOST_TESTS_PRINTED, str) for tests in by_column.values())
    return f"Passed over as close proxies: {named}. max_proxy_strength=None allows them."


def write_passed_over(passed_over: Iterable[Proxy]) -> list[dict[str, object]]:
    """The value of the key "passed_over" in a rule file."""
    return [proxy._asdict() for proxy in passed_over]


def read_passed_over(entries: Iterable[Mapping[str, object]]) -> tuple[Proxy, ...]:
    """The opposite of `write_passed_over`. It checks each entry."""
    from .document import PassedOverEntry

    return tuple(Proxy(**dict(PassedOverEntry.model_validate(entry))) for entry in entries)
