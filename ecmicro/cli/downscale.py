"""The downscale command."""


def downscale() -> None:
    raise NotImplementedError
