"""Opens the kind of mailbox that a URL names."""

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.mail.mailbox import Mailbox


def open_mailbox(url: str, label: str, settings: Settings) -> Mailbox:
    """`label` is the name of the setting that holds the URL."""
    try:
        # It decodes the names of attachments, whichever way they came.
        import imap_tools  # noqa: F401

        if url.startswith("gmail://"):
            from consistencia_assets.systems.mail.gmail import Gmail

            return Gmail(url, label, settings)
    except ImportError:
        raise Refused(f"{label} needs the mail clients. Run: pip install 'consistencia[mail]'") from None
    from consistencia_assets.systems.mail.imap import Imap

    return Imap(url, label, settings)
