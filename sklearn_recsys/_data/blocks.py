"""A log in blocks of whole users: one on this machine, or many on a cluster."""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

import numpy as np

Block = TypeVar("Block", covariant=True)


class Blocks(Protocol[Block]):
    """A fit that reaches its log only through these methods runs in both places.

    A function must leave its block as it is, since a cluster may call it twice.
    """

    def total(self, function: Callable[[Block], Any], add: Callable[[list[Any]], Any] = sum) -> Any:
        """The sum of function(block) over the blocks."""

    def by_row(self, function: Callable[[Block], np.ndarray]) -> np.ndarray:
        """function(block), whose last axis runs over the block's users, for all the users."""

    def map(self, function: Callable[[Block, slice], Any]) -> Any:
        """function(block, its users), kept where the block is."""

    def of_users(
        self, users: np.ndarray, function: Callable[[Block, np.ndarray], Any]
    ) -> list[Any]:
        """For each block, function(block, its rows that are among the sorted `users`)."""


class OneBlock:
    """Makes a class the `Blocks` that consist of one instance."""

    def total(self, function: Callable[[Self], Any], add: Callable[[list[Any]], Any] = sum) -> Any:
        return function(self)

    def by_row(self, function: Callable[[Self], np.ndarray]) -> np.ndarray:
        return function(self)

    def map(self, function: Callable[[Self, slice], Any]) -> Any:
        return function(self, slice(0, None))

    def of_users(self, users: np.ndarray, function: Callable[[Self, np.ndarray], Any]) -> list[Any]:
        return [function(self, users)]
