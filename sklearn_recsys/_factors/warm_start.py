"""Starting a factorization from an earlier one, whose penalty or data may have differed."""

import numpy as np

from .._backend import Interactions

# The squared length, over all users, below which a direction counts as gone. One target of
# size 1, fitted exactly, gives a direction the length 1.
VANISHED = 0.1


def resume(data: Interactions, starts: dict[str, np.ndarray], unit: float, changed: bool) -> None:
    """Copy the previous fit's vectors into the users' and the items' cold `starts`.

    A penalty drives weak directions to zero, where the gradient is zero too. If the objective has
    `changed` they may be needed, so they restart at random. They restart far from zero, or the
    loss would move too little at first to keep the solver from stopping.
    """
    olds = {kind: getattr(data.previous, f"{kind}_factors_") / np.sqrt(unit) for kind in starts}
    squares, directions = np.linalg.eigh(olds["user"].T @ olds["user"])
    # Rows that partial_fit added were fitted within the directions that the others had left.
    changed |= data.previous._new_items is not None
    gone, rng = directions[:, changed & (squares < VANISHED)], np.random.default_rng(0)
    for kind, start in starts.items():
        data.carry_over(kind, olds[kind], start)
        if gone.size:
            spread = max(0.1, len(start) ** -0.5)
            fresh = spread * rng.standard_normal(start.shape, np.float32)
            start += (fresh - start) @ (gone @ gone.T).astype(np.float32)
