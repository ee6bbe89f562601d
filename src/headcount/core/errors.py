"""These are the errors that a user can act on. Each names the file, the cause and what to do."""


class HeadcountError(Exception):
    """An input could not be used."""


class UsageError(HeadcountError):
    """The call itself was wrong, whatever the inputs hold."""
