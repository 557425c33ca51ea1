"""What gives the groups away: copies of them in X, close proxies, and models that read either."""

from ._caveats import caveats
from ._columns import column_proxies, holds_close_proxy
from ._copies import find_hidden
from ._model_use import reads
from ._passed_over import passed_over_text, read_passed_over, write_passed_over
from ._screen import ProxyScreen
from ._tests import (
    MAX_PROXY_STRENGTH,
    Proxy,
    check_max_proxy_strength,
    close_nodes,
    close_proxies,
    close_tests,
    find_proxies,
    following_columns,
    passing_weight,
    proxy_frame,
    rank_proxies,
    strongest_first,
)
