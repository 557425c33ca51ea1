"""The engines. Tests on a server have the mark `servers`, and run only in `make test-sql`."""

import signal
from contextlib import closing

import pytest

from sql import engines, servers

ON_A_SERVER = [pytest.param(name, marks=pytest.mark.servers) for name in ("postgres", "mysql")]


@pytest.fixture(scope="session")
def stopped_like_ctrl_c():
    """SIGTERM and SIGHUP would end Python without the clean-up that stops the servers."""
    signals = (signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, signal.default_int_handler) for number in signals]
    yield
    for number, handler in zip(signals, before, strict=True):
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def postgres(stopped_like_ctrl_c):
    with servers.postgres() as connection:
        yield engines.Postgres(connection)


@pytest.fixture(scope="session")
def mysql(stopped_like_ctrl_c):
    with servers.mysql() as connection:
        yield engines.MySQL(connection)


@pytest.fixture(scope="session", params=["sqlite", "sqlite_from_csv", "duckdb", *ON_A_SERVER])
def engine(request):
    if request.param in engines.EMBEDDED:
        with closing(engines.EMBEDDED[request.param]()) as embedded:
            yield embedded
    else:
        yield request.getfixturevalue(request.param)
