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
        self, accounts: np.ndarray, total: np.ndarray, largest: np.ndarray, at_least: int = 1
    ) -> np.ndarray | None:
        """Mark the groups to show only as one, so that none can be had from a published total.

        Those that fail are joined by the smallest others until the pool passes. Arrays are groups
        of different accounts by any cells of theirs, each of which must pass or be empty.

        Returns
        -------
        None if all the groups together do not pass.
        """
        accounts, total, largest = (np.reshape(v, (len(v), -1)) for v in (accounts, total, largest))
        pooled = ~(self.allows(accounts, total, largest) | (accounts == 0)).all(axis=1)
        others = [g for g in np.argsort(accounts.sum(axis=1), kind="stable") if not pooled[g]]
        while pooled.any():
            joint = (
                accounts[pooled].sum(axis=0),
                total[pooled].sum(axis=0),
                largest[pooled].max(axis=0),
            )
            passes = (self.allows(*joint) | (joint[0] == 0)).all()
            if passes and (pooled.sum() >= at_least or not others):
                break
            if not others:
                return None
            pooled[others.pop(0)] = True
        return pooled

    def __str__(self) -> str:
        return (
            f"at least {self.min_accounts} accounts, none with over {100 * self.max_share:g}% of "
            "the use"
        )
