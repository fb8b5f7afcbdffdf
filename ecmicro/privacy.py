"""Which groups of accounts may be shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.errors import InputError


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

    def allows(self, accounts: ArrayLike, total: ArrayLike, largest: ArrayLike) -> np.ndarray:
        """Mark the groups that pass. ``largest`` is the size of the biggest account's use."""
        enough = np.asarray(accounts) >= self.min_accounts - 1e-9
        limit = self.max_share * np.abs(np.asarray(total)) * (1 + 1e-12)
        return enough & ((np.asarray(largest) <= limit) | (self.max_share == 1))

    def pool(
        self,
        accounts: np.ndarray,
        total: np.ndarray,
        largest: np.ndarray,
        overlapping: bool = False,
    ) -> np.ndarray | None:
        """Mark the groups to show only as one, so that none can be had from a published total.

        Those that fail are joined by the smallest others until the pool passes. Arrays are groups
        by any cells of theirs, each of which must pass or be empty.

        Parameters
        ----------
        overlapping
            Whether one account can be in several groups, so that their counts cannot be added.

        Returns
        -------
        None if all the groups together do not pass.
        """
        accounts, total, largest = (np.column_stack([v]) for v in (accounts, total, largest))
        pooled = ~(self.allows(accounts, total, largest) | (accounts == 0)).all(axis=1)
        sizes = accounts.sum(axis=1)
        others = iter(g for g in np.argsort(sizes, kind="stable") if sizes[g] and not pooled[g])
        count, biggest = (np.max, np.sum) if overlapping else (np.sum, np.max)
        while pooled.any():
            heads = count(accounts[pooled], axis=0)
            passes = self.allows(heads, total[pooled].sum(axis=0), biggest(largest[pooled], axis=0))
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
