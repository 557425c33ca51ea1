"""The close proxies that a fit passed over, as any rule prints and stores them."""

from collections.abc import Iterable, Mapping, Sequence

from ._tests import Proxy

_MOST_TESTS_PRINTED = 3


def passed_over_text(passed_over: Sequence[Proxy]) -> str:
    """A line for a rule's summary, or "" if nothing was passed over."""
    tests = list(dict.fromkeys(proxy.test for proxy in passed_over))
    if not tests:
        return ""
    named = "; ".join(tests[:_MOST_TESTS_PRINTED])
    if len(tests) > _MOST_TESTS_PRINTED:
        named += f"; and {len(tests) - _MOST_TESTS_PRINTED:,} more in passed_over"
    return f"Passed over as close proxies: {named}. max_proxy_strength=None allows them."


def write_passed_over(passed_over: Iterable[Proxy]) -> list[dict[str, object]]:
    """The value of the key "passed_over" in a rule file."""
    return [proxy._asdict() for proxy in passed_over]


def read_passed_over(entries: Iterable[Mapping[str, object]]) -> tuple[Proxy, ...]:
    """The opposite of `write_passed_over`. It checks each entry."""
    from .document import PassedOverEntry

    return tuple(Proxy(**dict(PassedOverEntry.model_validate(entry))) for entry in entries)
