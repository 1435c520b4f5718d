"""Makes text from data safe to show."""


def printable(text: str) -> str:
    """With control characters, line breaks among them, spelt out."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
