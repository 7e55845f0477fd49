"""Finds one series that is in the feed under several names."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful

BLOCK_DAYS = 20
SAME_WITHIN = 1e-3  # of the size of the returns
_ODD_DAYS = 2  # on which copies may differ, as they do when one lacks a dividend
_FEWEST_MOVES = 10
_PROBE_DAYS = slice(None, None, 7)


class Duplicates(Stateful):
    STATE = ("groups", "_block")

    def __init__(self) -> None:
        self.groups: list[list[int]] = []  # positions in the universe
        self._block: list[Array] = []

    def move(self, move: Move) -> None:
        self._block = [move.vectors(row, np.nan) for row in self._block]
        moved = (move.positions(np.array(group)).tolist() for group in self.groups)
        self.groups = [group for group in moved if len(group) > 1]

    def add(self, returns: Array) -> None:
        self._block.append(returns)
        if len(self._block) == BLOCK_DAYS:
            self.groups, self._block = self._search(np.array(self._block)), []

    def _search(self, block: Array) -> list[list[int]]:
        """Duplicates are neighbours when a day's returns are sorted, which spares most pairs."""
        order = block[_PROBE_DAYS].argsort(axis=1)
        known = np.array([(g[0], i) for g in self.groups for i in g[1:]], np.intp).reshape(-1, 2)
        left = np.append(order[:, :-1], known[:, 0])
        right = np.append(order[:, 1:], known[:, 1])
        tolerance = SAME_WITHIN * np.sqrt(np.nansum(np.square(block), axis=0) / len(block))
        # A look at two other days dismisses nearly all that met by chance.
        plausible = ~(np.abs(block[1:3, left] - block[1:3, right]) > tolerance[left]).all(axis=0)
        left, right = left[plausible], right[plausible]
        gaps = np.abs(block[:, left] - block[:, right])
        agree = ((gaps <= tolerance[left]) & (block[:, left] != 0)).sum(axis=0)
        same = (agree >= _FEWEST_MOVES) & ((gaps > tolerance[left]).sum(axis=0) <= _ODD_DAYS)

        groups: list[set[int]] = []
        for pair in zip(left[same].tolist(), right[same].tolist(), strict=True):
            joined = set(pair).union(*(group for group in groups if group & set(pair)))
            groups = [group for group in groups if not group & joined] + [joined]
        return sorted(map(sorted, groups))
