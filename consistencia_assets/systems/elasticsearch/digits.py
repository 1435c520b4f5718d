"""The type that keeps every digit of a number in a JSON reply."""


class Digits(str):
    """A JSON number that is not an integer, as the text that was written. Parsing it as a float would round it."""
