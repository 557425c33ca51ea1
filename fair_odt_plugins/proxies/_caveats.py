"""What any rule that reads X prints of its input."""

from collections.abc import Sequence

from ..columns import Features
from ..support import listing
from ._passed_over import passed_over_text
from ._tests import Proxy

# A summary names the first few proxies that go at least halfway to revealing a group.
_STRONG_PROXY = 0.5
_MOST_PROXIES_PRINTED = 5


def caveats(
    features: Features,
    reads_groups: Sequence[str],
    proxies: Sequence[Proxy],
    passed_over: Sequence[Proxy],
) -> str:
    """What a reader must know of a rule's input, in lines to add to a summary."""
    lines = []
    if features.transformed:
        lines.append("Its input is a Pipeline's transformed X.")
    if hidden := [name for name in features.hidden if name not in reads_groups]:
        lines.append(f"Hidden, as holding the groups: {listing(hidden, most=len(hidden))}.")
    if reads_groups:
        lines.append(f"It reads the group to decide, in {listing(reads_groups)}.")
    strong = [proxy for proxy in proxies if proxy.strength >= _STRONG_PROXY]
    for proxy in strong[:_MOST_PROXIES_PRINTED]:
        lines.append(f"Proxy for the group. {proxy}.")
    if passed_over:
        lines.append(passed_over_text(passed_over, features))
    return "".join(f"\n{line}" for line in lines)
