"""A real PostgreSQL on loopback, and a test's own database in it."""

import subprocess
import uuid
from contextlib import closing, contextmanager

from consistencia_assets_tests.support.servers import TOOLS, free_port, running, unprivileged

INSTALLED = TOOLS / "postgres"
ADMINISTRATOR, PASSWORD = "administrator", "made-up-8Hq2"


@contextmanager
def start_postgres(*settings, standby_of=None):
    """Gives its port. Each of `settings` is name=value. `standby_of` is the port of a primary to follow."""
    with unprivileged(INSTALLED) as (installed, scratch, user):
        port, options = str(free_port()), {"user": user, "cwd": scratch}

        def call(program, *arguments):
            return subprocess.run([installed / "bin" / program, *arguments], capture_output=True, **options)

        (scratch / "password").write_text(PASSWORD)
        login = ["-U", ADMINISTRATOR, "-A", "scram-sha-256", "--pwfile", "password"]
        if standby_of:
            primary = ["-d", Database(standby_of).url(), "--write-recovery-conf", "--checkpoint", "fast"]
            call("pg_basebackup", "-D", "data", *primary, "--no-sync").check_returncode()
        else:
            call("initdb", "-D", "data", *login, "-E", "UTF8", "--locale", "C", "--no-sync").check_returncode()
        where = ["-h", "127.0.0.1", "-p", port]
        server = [installed / "bin" / "postgres", "-D", "data", "-k", "", "-F", *where, *(f"--{s}" for s in settings)]
        with running(server, scratch / "output", lambda: not call("pg_isready", *where).returncode, **options):
            yield int(port)


class Database:
    def __init__(self, port, name="postgres"):
        self.port, self.name = port, name

    def url(self, user=ADMINISTRATOR, password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{self.name}"

    def connect(self):
        import psycopg2

        connection = psycopg2.connect(self.url(), client_encoding="UTF8")
        connection.autocommit = True
        return closing(connection)

    def execute(self, sql, parameters=None):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []

    def another(self, options="", name=None):
        name = name or f"test_{uuid.uuid4().hex[:8]}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return Database(self.port, name)
