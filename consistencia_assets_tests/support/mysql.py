"""A real MySQL or MariaDB on loopback, and a test's own database in it."""

import getpass
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pymysql

from consistencia_assets_tests.support.servers import TOOLS, free_port, running

PROGRAMS = {"mysql": TOOLS / "mysql" / "bin" / "mysqld", "mariadb": Path("/usr/sbin/mariadbd")}
READER, PASSWORD = "reader", "made-up-7Kp3"


@contextmanager
def start_mysql(kind, *settings):
    """Gives the server as a Database. Each of `settings` is name=value."""
    with tempfile.TemporaryDirectory(prefix=f"{kind}-") as name:
        folder, port = Path(name), free_port()
        own = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder / 'data'}"]
        if kind == "mysql":
            install, more = [PROGRAMS[kind], *own, "--initialize-insecure"], ["--mysqlx=OFF"]
        else:
            install, more = (
                ["mariadb-install-db", *own, "--auth-root-authentication-method=normal", "--skip-test-db"],
                [],
            )
        subprocess.run(install, capture_output=True, check=True)
        where = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder / 'socket'}"]
        unsafe = ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"]
        server = Database(kind, port, folder)

        def is_ready():
            with suppress(pymysql.OperationalError):
                return server.execute("SELECT 1")

        command = [PROGRAMS[kind], *own, *where, *unsafe, *more, *(f"--{setting}" for setting in settings)]
        with running(command, folder / "output", is_ready):
            server.execute(f"CREATE USER {READER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
            yield server


@dataclass(frozen=True)
class Database:
    kind: str
    port: int
    folder: Path
    name: str | None = None

    def url(self, user=READER, password=PASSWORD, host="127.0.0.1"):
        return f"{self.kind}://{user}:{password}@{host}:{self.port}/{self.name}"

    def connect(self):
        """As the administrator, in UTC, and with a sql_mode that lets any value in."""
        connection = pymysql.connect(
            unix_socket=str(self.folder / "socket"),
            user="root",
            database=self.name,
            autocommit=True,
            ssl_disabled=True,
            sql_mode="ALLOW_INVALID_DATES",
            init_command="SET time_zone = '+00:00', sql_select_limit = 1000000000",
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        )
        return closing(connection)

    def execute(self, sql, rows=None):
        """Several statements, or one for each of the rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            if rows is not None:
                cursor.executemany(sql, rows)
                return []
            cursor.execute(sql)
            while cursor.nextset():
                pass
            return list(cursor.fetchall())

    def another(self, privileges="SELECT"):
        name = f"test_{uuid.uuid4().hex[:8]}"
        self.execute(f"CREATE DATABASE {name} CHARSET utf8mb4; GRANT {privileges} ON {name}.* TO {READER}@'127.0.0.1'")
        return replace(self, name=name)
