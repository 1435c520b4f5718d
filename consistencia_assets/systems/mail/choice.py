"""Opens the kind of mailbox that a URL names."""

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.registry import MAILBOXES, class_for
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.mail.mailbox import Mailbox


def open_mailbox(url: str, label: str, settings: Settings) -> Mailbox:
    """Connects to the mailbox at the URL. `label` is the name of the setting that holds the URL, for errors."""
    try:
        # Every kind of mailbox needs this library, because it decodes the names of attachments.
        import imap_tools  # noqa: F401

        mailbox_class = class_for(MAILBOXES, url)
    except ImportError:
        raise Refused(f"{label} needs the mail clients. Run: pip install 'consistencia[mail]'") from None
    mailbox: Mailbox = mailbox_class(url, label, settings)
    return mailbox
