"""The recommender in a model file."""

from typing import Any

from sklearn_recsys import load
from sklearn_recsys._unwrap import check_ids_pass, unwrap
from sklearn_recsys._utils.messages import warn


def load_recommender(path: str, with_rows: bool) -> tuple[Any, Any]:
    """What the file holds, and its recommender: the same object, or a Pipeline's last step.

    `with_rows` says that the command will give the recommender rows from a file.
    """
    saved = load(path)
    try:
        steps, model = unwrap(saved)
    except TypeError as error:
        name = type(saved).__name__
        raise ValueError(f"{path} holds a {name}, which is no recommender.") from error
    if steps:
        check_ids_pass(steps, model, [model.user_ids_, model.item_ids_])
    if steps and with_rows:
        names = ", ".join(type(step).__name__ for step in steps)
        warn(
            f"The rows go straight to the {type(model).__name__}, without the Pipeline's earlier "
            f"steps ({names}). If those change a row, change it in the file too."
        )
    return saved, model
