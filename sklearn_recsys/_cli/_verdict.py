"""How sure the order of `evaluate`'s table is."""

import numpy as np
import pandas as pd

from sklearn_recsys._evaluation.comparison import FEW_USERS, compare

from ._terminal import count


def weigh(values: dict[str, np.ndarray], metric: str) -> tuple[pd.DataFrame, list[str]]:
    """The intervals and the p-values against the first, and what to say of them."""
    best, *others = values
    columns = {"low": "ndcg_low", "high": "ndcg_high", "p_value": "p_value"}
    if not (n_users := len(values[best])):
        return pd.DataFrame(columns=list(columns.values()), dtype=float), []
    table = compare(values, best).rename(columns=columns)
    table.loc[best, "p_value"] = np.nan
    notes = []
    if n_users < FEW_USERS:
        notes = [f"Only {count(n_users, 'user')} could be tested: too few to name a winner."]
    elif others:
        row, tested = table.loc[others[0]], f"{metric}, over {n_users:,} users"
        p = "p < 0.001" if row["p_value"] < 0.001 else f"p = {row['p_value']:.2g}"
        notes = [f"{best} cannot be told from {others[0]} in {tested} ({p})."]
        if row["p_value"] < 0.05:
            gap = f"{-row['difference_high']:.4f} to {-row['difference_low']:.4f}"
            notes = [f"{best} beats {others[0]} by {gap} in {tested} (95% interval, {p})."]
    return table[list(columns.values())], notes
