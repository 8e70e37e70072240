"""Every error that Backstory raises on purpose. Each message names the cause and the fix."""


class BackstoryError(Exception):
    """The base of all of Backstory's errors."""


class InputError(BackstoryError, ValueError):
    """An argument or a file is not what the call needs."""


class LimitError(InputError):
    """The input is past one of the limits in `backstory.limits`."""


class NotFoundError(BackstoryError, LookupError):
    """This memory holds nothing under that id or name."""


class BudgetError(BackstoryError):
    """What must be sent cannot fit in the budget."""


class StoreError(BackstoryError):
    """The store cannot be opened, read or written. A failed write changes nothing."""


class EncryptionError(StoreError):
    """The encryption key is missing or wrong, or encrypted data was altered."""


class ModelError(BackstoryError):
    """A language model could not be reached, or its answer could not be used."""


class BackstoryWarning(UserWarning):
    """Backstory carried on, with less than it would normally give."""
