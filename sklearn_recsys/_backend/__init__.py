"""Where a fit's work is done: `protocol` says what it needs, and `local` and `dask` provide it."""

from .protocol import Backend, Interactions, LogSource

__all__ = ["Backend", "Interactions", "LogSource"]
