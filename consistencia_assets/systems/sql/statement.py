"""Checks that a user's query is one statement that only reads. The database also runs it in a read-only session."""

from consistencia_assets.core.errors import Refused

_FIRST_WORDS = ("select", "with", "values", "table", "from", "(", "pivot", "unpivot")


def one_select(text: str, dialect: str, label: str) -> str:
    """The query without its closing semicolon, ready to be put between parentheses. `dialect` is sqlglot's name.

    The text is only split into tokens. It is not parsed or translated, so it keeps exactly the meaning that its own
    database gives it.
    """
    import sqlglot  # It is slow to import.
    from sqlglot import TokenType

    try:
        tokens = sqlglot.tokenize(text, dialect)
    except sqlglot.errors.TokenError:
        raise Refused(f"{label} has a quote or a comment that is not closed.") from None
    end = len(text)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        end = tokens.pop().start
    if not tokens or tokens[0].text.lower() not in _FIRST_WORDS:
        raise Refused(f"{label} is not a query. It should start with SELECT or WITH.")
    depth = 0
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            raise Refused(f"{label} has more than one statement. It should be a single query.")
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth < 0:
            raise Refused(f"{label} closes a parenthesis that it has not opened.")
    return text[:end]
