"""Made-up mails, and what a mailbox of them reads as."""

from email.message import EmailMessage
from email.policy import SMTP

from consistencia_assets.core.foreign import in_full
from consistencia_assets.sides.mail import KEY, Attachments
from consistencia_assets.sides.side import Selected, Selection

SENDER = "tiendas@example.com"
COLUMNS = {"fecha": "date", "sku": "text", "cantidad": "decimal"}


def mail(files, sender=f"Tienda Norte <{SENDER}>", name=None):
    """`files` has text or bytes, by name. `name` gives the Message-ID <name@example.com>."""
    message = EmailMessage(SMTP)
    message["To"], message["Subject"] = "compras@example.com", "Merma"
    if name:
        message["Message-ID"] = f"<{name}@example.com>"
    message.set_content("Va el archivo.")
    for filename, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        message.add_attachment(data, "application", "octet-stream", filename=filename)
    return f"From: {sender}\r\n".encode() + message.as_bytes()


def connect(world, mailbox, url=None):
    """The world then knows it as MAIL_URL."""
    world.given |= {**mailbox.settings, "connections": {"MAIL_URL": url or mailbox.url}}
    return mailbox


def merma(columns=COLUMNS, **options):
    return Attachments(
        **{"connection": "MAIL_URL", "senders": (SENDER,), "attachment": "merma*", **options}, columns=columns
    )


def select(world, side, names):
    fields = {field.name: field for field in side.fields(world.systems())}
    return Selection(tuple(Selected(fields[name], fields[name].kind) for name in (*KEY, *names)), len(KEY))


def rows(world, side, names="sku", keys=None):
    """A value for each row, or a tuple if there are several names."""
    batches = side.batches(world.systems(), select(world, side, names.split(",")), keys)
    found = [tuple(row.values())[len(KEY) :] for batch in batches for row in batch.to_pylist()]
    return found if "," in names else [value for (value,) in found]


def errors(world, side):
    return [in_full(error) for _, error in side.rejected(world.systems())]
