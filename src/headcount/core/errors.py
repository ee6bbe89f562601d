"""These are the errors that a user can act on. Each names the file, the cause and what to do."""


class HeadcountError(Exception):
    """An input could not be used."""


class UsageError(HeadcountError):
    """The call itself was wrong, whatever the inputs hold."""


class MisplacedError(HeadcountError):
    """A line or a zone does not fit the picture. The caller adds which source that was."""
