"""A PostgreSQL and a mailbox on loopback for docs/tutorials/feeds.md. As a command, it serves them until Ctrl-C."""

import os
import shlex
import signal
from contextlib import suppress

from consistencia_assets_tests.support import postgres
from consistencia_assets_tests.support.dovecot import PASSWORDS, ImapMailbox, start_dovecot

PSQL_FOLDER = postgres.INSTALLED / "bin"


def settings_for(postgres_server, dovecot):
    """The URLs of a new database and a new mailbox in these servers."""
    login = f"{ImapMailbox(dovecot).user}:{PASSWORDS['example.com']}"
    return {"SHOP_URL": postgres_server.another().url(), "MAIL_URL": f"imap://{login}@127.0.0.1:{dovecot.port}/INBOX"}


if __name__ == "__main__":
    with postgres.start_postgres() as port, start_dovecot() as mail_server, suppress(KeyboardInterrupt):
        print("Leave this running, and stop it with Ctrl-C. Paste these lines into another terminal:")
        for name, value in settings_for(postgres.Database(port), mail_server).items():
            print(f"export {name}={shlex.quote(value)}")
        print(f'export PATH="$PATH"{os.pathsep}{shlex.quote(str(PSQL_FOLDER))}', flush=True)
        signal.pause()
