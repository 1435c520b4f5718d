"""Made-up mails, and what a mailbox of them reads as."""

import base64
import io
from email.message import EmailMessage
from email.policy import SMTP
from zipfile import ZIP_DEFLATED, ZipFile

from consistencia_assets.core.errors import describe
from consistencia_assets.core.foreign import in_full
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.mail.attachments import Attachments

SENDER = "tiendas@example.com"
COLUMNS = {"fecha": "date", "sku": "text", "cantidad": "decimal"}


def mail(files, sender=f"Tienda Norte <{SENDER}>", name=None, above=()):
    """`files` has text or bytes, by name. `name` gives the Message-ID <name@example.com>. `above` has headers."""
    message = EmailMessage(SMTP)
    message["To"], message["Subject"] = "compras@example.com", "Merma"
    if name:
        message["Message-ID"] = f"<{name}@example.com>"
    message.set_content("Va el archivo.")
    for filename, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        message.add_attachment(data, "application", "octet-stream", filename=filename)
    return "".join(f"{header}\r\n" for header in (*above, f"From: {sender}")).encode() + message.as_bytes()


def forwarded(inner, sender=SENDER):
    """As some programs attach a mail, though MIME forbids base64 there."""
    head = f"From: {sender}\r\nContent-Type: message/rfc822\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    return head.encode() + base64.encodebytes(inner)


def zipped(files, method=ZIP_DEFLATED):
    with ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def connect(world, mailbox, url=None):
    """The world then knows it as MAIL_URL."""
    world.given |= {**mailbox.settings, "connections": {"MAIL_URL": url or mailbox.url}}
    return mailbox


def merma(columns=COLUMNS, **options):
    return Attachments(
        **{"connection": "MAIL_URL", "senders": (SENDER,), "attachment": "merma*", **options}, columns=columns
    )


class Read:
    """Every attachment after the position, each by itself, with no feed to tell repeats and corrections."""

    def __init__(self, world, attachments, position=None):
        self.records, self.errors, self.misfits, self.tables = [], [], {}, []
        with attachments.open(world.settings) as mailbox:
            listing = mailbox.list_mails(attachments.addresses, position)
            self.contents = [contents for _, contents in attachments.download(mailbox, listing.envelopes)]
        self.position = listing.position
        for file in (file for contents in self.contents for file in contents.files):
            try:
                self.tables.append(table := attachments.table(file))
            except Unreadable as unreadable:
                self.errors.append(in_full(describe(unreadable)))
                continue
            self.records += [{**row, "_file": file.name} for row in table.rows.to_pylist() if row["_fits"]]
            for line, cells, error in table.misfits():
                self.misfits[line] = cells
                self.errors.append(in_full(error))

    def rows(self, names="sku"):
        """A value for each row, or a tuple if there are several names."""
        found = [tuple(record[name] for name in names.split(",")) for record in self.records]
        return found if "," in names else [value for (value,) in found]


def rows(world, attachments, names="sku"):
    return Read(world, attachments).rows(names)
