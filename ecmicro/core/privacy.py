"""Which groups of accounts may be shown."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError

# A figure that leaves this much room, either way, does not give a group away.
PROTECTION = 0.15
# A margin, such as use above a limit, is only a part of an account's use, and is uneven by nature.
MOST_SHARE_OF_A_MARGIN = 0.5
# Fourteen accounts are not hidden by a fifteenth, so what hides a group must be at least as large.
MOST_SHARE_OF_A_POOL = 0.5


@dataclass(frozen=True)
class Privacy:
    """A group is shown only with enough accounts, none of which has too much of its use.

    The defaults are the 15/15 rule. California's for public ZIP-code data is 100 accounts.
    """

    min_accounts: int = 15
    max_share: float = 0.15

    def __post_init__(self) -> None:
        if self.min_accounts < 1 or not 0 < self.max_share <= 1:
            raise InputError(
                "Privacy needs at least 1 account, and a largest share above 0 and at most 1 (such "
                f"as 0.15), not {self.min_accounts} and {self.max_share}."
            )

    @property
    def is_off(self) -> bool:
        return self.min_accounts == 1 and self.max_share == 1

    @property
    def of_margins(self) -> "Privacy":
        """The rule for a quantity that is only the top of each account's use, as in a tier."""
        return replace(self, max_share=max(self.max_share, MOST_SHARE_OF_A_MARGIN))

    def allows(self, accounts: ArrayLike, total: ArrayLike, largest: ArrayLike) -> np.ndarray:
        """Mark the groups that pass. ``largest`` is the size of the biggest account's use."""
        enough = (np.asarray(accounts) >= self.min_accounts - 1e-9) | self.is_off
        limit = self.max_share * np.abs(np.asarray(total)) * (1 + 1e-12)
        return enough & ((np.asarray(largest) <= limit) | (self.max_share == 1))

    def ceiling(self, accounts: np.ndarray, total: np.ndarray, largest: np.ndarray) -> np.ndarray:
        """Return the most that an account may have in each group, and stay in the figures.

        It is infinite where the group passes or is empty, and negative where it is too small.
        """
        too_few = accounts < self.min_accounts - 1e-9
        most = np.where(too_few, -1, self.max_share * np.abs(total))
        return np.where(self.allows(accounts, total, largest) | (accounts == 0), np.inf, most)

    def resolution(self, accounts: ArrayLike, gross: ArrayLike, largest: ArrayLike) -> np.ndarray:
        """Return how coarsely to round each group's total, so that it hides any part of the group.

        That is the largest account's size, or the room that the largest forbidden number of
        average accounts needs. ``gross`` is the sum of the accounts' sizes.
        """
        mean = np.asarray(gross) / np.maximum(accounts, 1)
        needed = np.maximum(largest, 2 * PROTECTION * (self.min_accounts - 1) * mean)
        return needed * (not self.is_off)

    def pool(
        self,
        accounts: np.ndarray,
        total: np.ndarray,
        largest: np.ndarray,
        overlapping: bool = False,
    ) -> np.ndarray | None:
        """Mark the groups to show only as one, so that none can be had from a published total.

        Those that fail are joined by the smallest others until the pool passes, and none of them
        is over half of it. Arrays are groups by any cells of theirs, each of which must pass or be
        empty.

        Parameters
        ----------
        overlapping
            Whether one account can be in several groups, so that their counts cannot be added.

        Returns
        -------
        None if all the groups together do not pass.
        """
        accounts, total, largest = (np.column_stack([v]) for v in (accounts, total, largest))
        failing = ~(self.allows(accounts, total, largest) | (accounts == 0))
        pooled, hidden = failing.any(axis=1), (np.abs(total) * failing).max(axis=0, initial=0)
        sizes = accounts.sum(axis=1)
        others = iter(g for g in np.argsort(sizes, kind="stable") if sizes[g] and not pooled[g])
        count, biggest = (np.max, np.sum) if overlapping else (np.sum, np.max)
        while pooled.any():
            heads = count(accounts[pooled], axis=0)
            passes = self.allows(heads, total[pooled].sum(axis=0), biggest(largest[pooled], axis=0))
            passes &= hidden <= MOST_SHARE_OF_A_POOL * np.abs(total[pooled]).sum(axis=0)
            if (passes | (heads == 0)).all():
                break
            if (joining := next(others, None)) is None:
                return None
            pooled[joining] = True
        return pooled

    def __str__(self) -> str:
        return (
            f"at least {self.min_accounts} accounts, none with over {100 * self.max_share:g}% of "
            "the use"
        )


def coarsened(values: ArrayLike, resolution: ArrayLike, finest: float) -> np.ndarray:
    """Round to a step of 1, 2 or 5 times a power of ten that is at least ``resolution``.

    The rounding is randomised and unbiased. Ordinary rounding has sharp limits, and those of two
    figures with a known total can leave a narrow gap. The value's own far digits are the seed.

    >>> coarsened([131.4, 131.4, 131.449], [0.3, 1.5, 0], 0.01).tolist()
    [131.0, 130.0, 131.45]
    """
    needed = np.maximum(np.asarray(resolution, float), finest)
    power = 10 ** np.floor(np.log10(needed))
    step = power * np.array([1, 2, 5, 10])[np.searchsorted([1, 2, 5], needed / power - 1e-9)]
    steps = np.asarray(values) / step
    chance = pd.util.hash_array((steps * 1e4).round() + 0) / 2.0**64
    return (np.floor(steps + np.where(needed > finest, chance, 0.5)) * step).round(10) + 0
