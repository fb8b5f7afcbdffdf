"""The project command."""


def project() -> None:
    raise NotImplementedError
