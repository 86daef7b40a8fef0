"""The errors that users see."""


class InputError(Exception):
    """Something that the user gave cannot be used. The message names the cause."""


class TooLargeError(InputError):
    """A request is past one of the limits on its size."""
