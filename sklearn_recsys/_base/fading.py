"""The parameters `half_life` and `time_col`, for a model that has no other use for times."""

from typing import ClassVar

from .._data.coding import Coding, ExtraColumns, Summary, times_after_fit
from .._data.durations import check_duration
from .._data.log import Log
from .._data.table import IdColumns, Table
from .._utils.typing import Column, Duration
from .mixins import Mixin
from .recommender import Purpose


class HalfLifeMixin(Mixin):
    half_life: Duration | None
    time_col: Column
    # Whether the history keeps each row's time. Otherwise its pairs' weights fade.
    _KEEPS_TIMES: ClassVar[bool] = False

    def _check_params(self) -> None:
        super()._check_params()
        if self.half_life is not None:
            check_duration(self.half_life, "half_life")

    def _extra_columns(self, table: Table, ids: IdColumns) -> ExtraColumns:
        if self.half_life is None:
            return ExtraColumns()
        return ExtraColumns(time=table.needed_time_key(self.time_col, (ids.user, ids.item)))

    def _coding(self, summary: Summary) -> Coding:
        return Coding.fading(summary, self.half_life, self._KEEPS_TIMES)

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        coding, is_bare = self._training.coding, purpose == "query" and table.n_columns == 2
        if coding.clock is None or not table.n_rows or is_bare:
            return coding.coded(log, None)
        # `time_col` may have been set anew since the fit, for a table with other names.
        name = self.time_col
        usual = name if isinstance(name, str) and table.has(name) else "time"
        times = times_after_fit(table, log, self._training.columns, coding.clock, usual)
        return (coding.faded_query if purpose == "query" else coding.faded_update)(log, times)
