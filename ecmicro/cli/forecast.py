"""The forecast command."""


def forecast() -> None:
    raise NotImplementedError
