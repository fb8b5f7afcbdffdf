"""The daily command."""


def daily() -> None:
    raise NotImplementedError
