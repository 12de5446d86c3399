"""The exception that a user can act on."""


class DrumsepError(Exception):
    """Bad input or an unusable environment. The message is one line: what was found and what to do."""
