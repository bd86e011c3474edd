"""The package's exceptions."""


class Error(Exception):
    """The base of ltlc's own exceptions."""


class CompileError(Error):
    """The source, or an option that overrides it, is wrong. The message shows where."""


class ArgumentError(Error, ValueError):
    """An argument is wrong: its name, its shape, its type or its value."""


class CheckError(Error, ValueError):
    """One of the program's checks failed as it ran, as when an index is out of range."""
