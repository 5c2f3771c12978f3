"""Views, carts and purchases, planted in a generated log."""

import numpy as np

_TYPES = np.array(["view", "cart", "purchase"], dtype=object)
_MEAN_SECONDS_BEFORE = np.array([0, 300, 2 * 86_400])  # of each type, since the step before it


def follow_funnel(
    user: np.ndarray,
    item: np.ndarray,
    ratings: np.ndarray,
    seconds: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn rows into visits of up to three events, and leave each user as many rows as before.

    Returns, for each event in time order, the row that it came from, its type, and the seconds
    by which it follows that row.
    """
    n_rows = len(user)
    most_viewed = np.argsort(-np.bincount(item), kind="stable")
    for_sale = ~np.isin(item, most_viewed[1::5])
    bought = for_sale & (rng.random(n_rows) < 0.02 * ratings.astype(np.float64) ** 2)
    carted = for_sale & (rng.random(n_rows) < np.where(bought, 0.7, 0.2))
    viewed = ~bought | (rng.random(n_rows) < 0.9)
    happened = np.column_stack([viewed, carted, bought])
    delays = np.ceil(rng.exponential(_MEAN_SECONDS_BEFORE, (n_rows, 3))).cumsum(axis=1)

    # Visits are dropped at random to make room, so that what is left spans the same time.
    visits = np.lexsort((rng.random(n_rows), user))
    position, step = np.nonzero(happened[visits])
    row = visits[position]
    nth_of_user = np.arange(len(row)) - np.searchsorted(user[row], user[row])
    kept = nth_of_user < np.bincount(user)[user[row]]
    row, step = row[kept], step[kept]

    delay = delays[row, step].astype(np.int64)
    by_time = np.argsort(seconds[row] + delay, kind="stable")
    return row[by_time], _TYPES[step[by_time]], delay[by_time]
