"""Throwaway database servers, each on a Unix socket in a temporary folder, with networking off."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

PATIENCE = 60  # Seconds for a server to start, and to stop.


@contextmanager
def postgres():
    """A connection to a new PostgreSQL server."""
    import psycopg

    # Debian keeps these programs off the PATH.
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb = _find(["initdb"], versions, "PostgreSQL", "postgresql")
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with _folder() as folder:
        if account:
            shutil.chown(folder, account["user"])
        data = folder / "data"
        options = ["--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        _run([initdb, *options, data], folder, **account)
        command = [initdb.with_name("postgres"), "-D", data, "-k", folder, "-p", "5432"]
        command += ["-c", "listen_addresses=", "-c", "fsync=off"]

        def connect():
            # Each part of the address is given, so that no PG* variable can point elsewhere.
            address = {"host": str(folder), "hostaddr": "", "port": 5432}
            return psycopg.connect(**address, user="test", dbname="postgres", autocommit=True)

        refused = psycopg.OperationalError
        with _serving(command, folder, connect, refused, signal.SIGINT, **account) as connection:
            yield connection


@contextmanager
def mysql():
    """A connection to a new MySQL or MariaDB server: the first on the PATH."""
    import pymysql

    server = _find(["mysqld", "mariadbd"], ["/usr/sbin"], "MySQL or MariaDB", "mariadb-server")
    with _folder() as folder:
        socket = folder / "socket"
        options = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        if os.geteuid() == 0:
            options.append("--user=root")
        command = [server, *options, "--skip-networking", f"--socket={socket}"]
        command.append(f"--pid-file={folder / 'pid'}")
        if "MariaDB" in _run([server, "--no-defaults", "--version"], folder):
            beside = [server.parents[1] / "bin"]
            install = _find(["mariadb-install-db"], beside, "MariaDB", "mariadb-server")
            _run([install, *options, "--auth-root-authentication-method=normal"], folder)
        else:
            _run([*command, "--initialize-insecure"], folder)
            command.append("--mysqlx=OFF")  # It would open a socket outside the folder.

        def connect():
            return pymysql.connect(unix_socket=str(socket), user="root", autocommit=True)

        refused = pymysql.OperationalError
        with _serving(command, folder, connect, refused, signal.SIGTERM) as connection:
            connection.cursor().execute("CREATE DATABASE rules CHARACTER SET utf8mb4")
            connection.select_db("rules")
            yield connection


def _find(programs, other_folders, title, package):
    path = os.pathsep.join([*os.get_exec_path(), *map(str, other_folders)])
    for program in programs:
        if found := shutil.which(program, path=path):
            return Path(found).resolve()
    pytest.fail(
        f"{title} is not installed: there is no {' or '.join(programs)} on the PATH. On Debian or "
        f"Ubuntu, run `sudo apt-get install {package}`.",
        pytrace=False,
    )


@contextmanager
def _folder():
    # In /tmp, because a socket's path must be short, another account may have to reach it, and
    # Ubuntu lets its MySQL write in few other places.
    with tempfile.TemporaryDirectory(prefix="fair-odt-sql-", dir="/tmp") as name:
        yield Path(name)


def _run(command, folder, **account):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **account)
    if done.returncode:
        pytest.fail(f"{command[0]} failed:\n{done.stdout}{done.stderr}", pytrace=False)
    return done.stdout


@contextmanager
def _serving(command, folder, connect, refused, stop_signal, **account):
    """Start a server, give a connection once it answers, and stop it whatever happens."""
    log = folder / "log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **account)
    try:
        deadline = time.monotonic() + PATIENCE
        connection = None
        while connection is None:
            try:
                connection = connect()
            except refused as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    message = f"{command[0]} did not start: {error}\n{log.read_text()}"
                    pytest.fail(message, pytrace=False)
                time.sleep(0.1)
        with closing(connection):
            yield connection
    finally:
        server.send_signal(stop_signal)
        try:
            server.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()
