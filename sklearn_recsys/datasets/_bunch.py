"""The container of a data set."""

import pandas as pd
from sklearn.utils import Bunch


class Dataset(Bunch):
    """A Bunch on which ``data.items`` is the table of items, not the method of ``dict``."""

    @property
    def items(self) -> pd.DataFrame:
        return self["items"]

    # Pickle, copy and pprint would otherwise call `items()`.
    def __reduce__(self) -> tuple:
        return type(self), (), None, None, iter(dict.items(self))

    def __repr__(self) -> str:
        return repr(dict(self))
