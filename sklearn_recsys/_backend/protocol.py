"""What a fit asks of the place where its log is. The log itself is `_data.blocks.Blocks`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.blocks import Blocks
from .._data.coding import Coding, ExtraColumns, Summary
from .._data.events import Events
from .._data.ids import locate
from .._data.interactions import TrainingLog
from .._data.pairs import Pairs
from .._data.table import IdColumns, Table
from .._solvers.cooccurrence import Neighbors
from .._solvers.objective import Objective
from .._utils.progress import Progress
from .._utils.threads import Threads
from .._utils.typing import Splitter

# A splitter's training and test events.
Split = tuple[Blocks[Events], Blocks[Events]]


class Backend(Protocol):
    """The solvers that need all the blocks at once."""

    @property
    def threads(self) -> Threads:
        """This process's."""

    def count(self, neighbors: Neighbors, baskets: Any, n_users: np.ndarray) -> sparse.csr_array:
        """As `Neighbors.count`, for blocks of `Baskets`."""

    def alternate(self, objective: Objective, progress: Progress, **options: Any) -> None:
        """As `_solvers.als.alternate`, for blocks of `Observations`."""


class LogSource(Protocol):
    """The rows given to a fit. It calls `summarize`, and then `blocks`."""

    @property
    def backend(self) -> Backend: ...

    @property
    def table(self) -> Table:
        """The rows or, on a cluster, enough of them to choose the columns by."""

    @property
    def y_col(self) -> Hashable | None:
        """The column that `y` is read from, if it is one."""

    def summarize(self, ids: IdColumns, extra: ExtraColumns) -> Summary:
        """Check every row."""

    def blocks(self, user_ids: np.ndarray, item_ids: np.ndarray, coding: Coding) -> Blocks[Any]:
        """The rows, summed as `Pairs` or `Events`."""

    def split(self, splitter: Splitter) -> Split:
        """The events of the splitter's last split."""


@dataclass(frozen=True)
class Interactions:
    """The rows that a model learns from, with positions in place of ids."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    # `Pairs` or `Events` on this machine. A model runs on a cluster if it uses it only as `Blocks`.
    history: Any
    backend: Backend
    # As `LogSource.split`. It gives None if the splitter cannot cut these rows.
    split: Callable[[Splitter], Split | None]
    # The fitted model to start warm from.
    previous: Any = None

    @property
    def pairs(self) -> Pairs:
        """The history, unless the model's `Coding` keeps events."""
        return self.history

    @property
    def threads(self) -> Threads:
        return self.backend.threads

    def carry_over(self, kind: str, old: np.ndarray, new: np.ndarray) -> None:
        """For a warm start, copy the rows of `old` whose ids are still here into `new`."""
        if old.shape[1] != new.shape[1]:
            raise ValueError(
                "warm_start=True needs vectors of the same length as in the previous fit. "
                "Set warm_start=False to change k or the features."
            )
        rows = locate(getattr(self, f"{kind}_ids"), getattr(self.previous, f"{kind}_ids_"), kind)
        new[rows >= 0] = old[rows[rows >= 0]]


class Lister(Protocol):
    """A fitted model, ready to make lists for a block of its users at a time."""

    @property
    def name(self) -> str: ...

    @property
    def user_ids(self) -> np.ndarray: ...

    @property
    def item_ids(self) -> np.ndarray: ...

    @property
    def training(self) -> TrainingLog: ...

    @property
    def scores_from_rows(self) -> bool:
        """Otherwise a block says only which pairs to leave out."""

    def lists(self, block: Pairs | Events, start: int) -> pd.DataFrame:
        """For the users from position `start` on, whose rows these are."""
