"""The models that need nothing but a log."""

from typing import Any

from sklearn_recsys import (
    WALS,
    BayesianMF,
    CollaborativeFilter,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    WeightedMF,
)

MODELS: dict[str, Any] = {
    model.__name__: model
    for model in (
        WALS,
        HybridRecommender,
        ItemKNN,
        WeightedMF,
        CollaborativeFilter,
        BayesianMF,
        MostPopular,
    )
}
RATING_MODELS = ["CollaborativeFilter", "BayesianMF"]


def model_name(text: str) -> str:
    """The class's own spelling of a name typed in any case."""
    spellings = {name.lower(): name for name in MODELS} | {"hybrid": "HybridRecommender"}
    return spellings.get(text.lower(), text)


def check_suits(name: str, kind: str | None) -> None:
    if name in RATING_MODELS and kind != "ratings":
        remedy = "pass --values ratings" if kind else "name their column with --rating-col"
        raise ValueError(
            f"{name} predicts ratings. Use WALS or, if the file has ratings, {remedy}."
        )


def make_model(name: str, kind: str | None) -> Any:
    """The model with its defaults and a fixed seed, so that a command repeats its result."""
    model = MODELS[name]()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model
