"""Puts a mail from kitchen@example.com, with the named file attached, into the IMAP mailbox at MAIL_URL.

It is for docs/tutorials/feeds.md, where it stands in for a person who mails a spreadsheet. It sends nothing.
"""

import imaplib
import os
import ssl
import sys
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import unquote, urlsplit

file, url = Path(sys.argv[1]), urlsplit(os.environ["MAIL_URL"])
mail = EmailMessage()
mail["From"], mail["Subject"] = "kitchen@example.com", "Waste"
mail.add_attachment(file.read_bytes(), "text", "csv", filename=file.name)

if url.scheme == "imap" and url.hostname in ("127.0.0.1", "localhost"):
    server = imaplib.IMAP4(url.hostname, url.port or 143)
else:
    server = imaplib.IMAP4_SSL(url.hostname, url.port or 993, ssl_context=ssl.create_default_context())
with server:
    server.login(unquote(url.username), unquote(url.password))
    answer, reason = server.append(f'"{unquote(url.path[1:]) or "INBOX"}"', None, None, mail.as_bytes())
if answer != "OK":
    sys.exit(f"The server refused the mail: {reason}")
print(f"The mailbox has a new mail with {file.name}.")
