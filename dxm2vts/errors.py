"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message is short and names the file or value, and the cause."""
