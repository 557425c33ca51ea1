"""What gives the groups away: copies of them in X, close proxies, and models that read either."""

from ._caveats import caveats
from ._passed_over import passed_over_text, read_passed_over, write_passed_over
from ._tests import (
    MAX_PROXY_STRENGTH,
    Proxy,
    check_max_proxy_strength,
    close_proxies,
    close_tests,
    column_proxies,
    find_proxies,
    following_columns,
    passing_weight,
    proxy_frame,
    rank_proxies,
    screen_tests,
    strongest_first,
)
