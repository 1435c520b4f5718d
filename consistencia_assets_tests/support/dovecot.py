"""A real Dovecot on loopback, with a private CA, and a test's own mailbox in it."""

import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from imap_tools.utils import encode_folder

from consistencia_assets_tests.support.oauth import CLIENT_ID, CLIENT_SECRET, TokenServer
from consistencia_assets_tests.support.servers import free_port, running, serve, unavailable

PROGRAM = shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
PASSWORD = "made-up 7/Ñq@2"

_CONFIGURATION = """
protocols = imap
listen = 127.0.0.1
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth.conf
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = username_format=%d {folder}/passwords
}}
userdb {{
  driver = static
  args = allow_all_users=yes uid={user} gid={group}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""
_OAUTH = """
introspection_mode = post
introspection_url = {url}/
active_attribute = active
active_value = true
"""
# By the domain of the user.
PASSWORDS = {"example.com": "made-up-5Kd9", "example.org": PASSWORD}


@dataclass
class Dovecot:
    folder: Path
    port: int
    tls_port: int
    tokens: TokenServer = field(default_factory=TokenServer)
    token_url: str = ""

    @property
    def certificate(self):
        """Signed by itself, for 127.0.0.1 alone."""
        return self.folder / "certificate.pem"


@contextmanager
def start_dovecot():
    if not PROGRAM:
        unavailable("a real Dovecot", "install Debian's dovecot-imapd")
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="dovecot-") as name, ExitStack() as stack:
        server = Dovecot(Path(name), free_port(), free_port())
        subject = ["-subj", "/CN=made-up", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        request = ["openssl", "req", "-x509", *key, *subject, "-out", server.certificate]
        subprocess.run(request, cwd=name, check=True, capture_output=True)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(server.certificate, server.folder / "key.pem")
        server.token_url = stack.enter_context(serve(server.tokens.give_token, tls))
        introspection_url = stack.enter_context(serve(server.tokens.introspect))
        (server.folder / "oauth.conf").write_text(_OAUTH.format(url=introspection_url))
        lines = (f"{domain}:{{PLAIN}}{password}\n" for domain, password in PASSWORDS.items())
        (server.folder / "passwords").write_text("".join(lines), encoding="utf-8")
        owner = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
        (server.folder / "dovecot.conf").write_text(_CONFIGURATION.format(**vars(server), **owner))
        for path in (server.folder, *server.folder.iterdir()):
            shutil.chown(path, **owner)

        def ready():
            with suppress(OSError), socket.create_connection(("127.0.0.1", server.port)):
                return True

        command = [PROGRAM, "-F", "-c", server.folder / "dovecot.conf"]
        with running(command, server.folder / "output", ready, cwd=name, **owner):
            yield server


class ImapMailbox:
    """As `gmail.GmailStandIn`, it has `url`, `settings`, `deliver` and `delete`."""

    def __init__(self, server, domain="example.com"):
        self.server, self.user, self.password = server, f"{uuid.uuid4().hex[:8]}@{domain}", PASSWORDS[domain]
        self.settings = {}
        self.url = self.url_with()

    def url_with(self, folder="INBOX", password=None, host="127.0.0.1", is_trusted=True):
        login = f"{self.user}:{quote(password or self.password, safe='')}"
        query = f"?ca_file={self.server.certificate}" if is_trusted else ""
        return f"imaps://{login}@{host}:{self.server.tls_port}/{folder}{query}"

    def url_with_oauth(self, secret=CLIENT_SECRET, allowed_user=None):
        token_url = f"{self.server.token_url}/{(allowed_user or self.user).replace('@', '~')}"
        return f"{self.url_with(password=secret)}&client_id={CLIENT_ID}&token_url={token_url}"

    @contextmanager
    def client(self):
        with imaplib.IMAP4("127.0.0.1", self.server.port) as client:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.authenticate("PLAIN", lambda _: f"\0{self.user}\0{self.password}".encode())
            yield client

    def deliver(self, *mails, folder="INBOX"):
        """Gives their ids."""
        with self.client() as client:
            client.create(encode_folder(folder))
            answers = [client.append(encode_folder(folder), None, None, mail) for mail in mails]
        return [answer[1][0].split(b"]")[0].split()[-1].decode() for answer in answers]

    def delete(self, *ids):
        with self.client() as client:
            client.select()
            client.uid("STORE", ",".join(ids), "+FLAGS", r"(\Deleted)")
            client.expunge()
