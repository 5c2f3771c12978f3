"""The record of an iterative fit: its loss curve, its stopping rule and its progress bar."""

from typing import Self

from tqdm.auto import tqdm


class Progress:
    """Collects one loss an iteration, and shows a bar on standard error if `verbose`.

    The fit has converged once the loss has changed by less than `tol` of its size for
    `patience` iterations in a row. `tol=0` never converges.
    """

    def __init__(
        self, name: str, max_iter: int, tol: float, verbose: bool | int, unit: float = 1.0
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.losses: list[float] = []
        self.converged = False
        # Solvers work on rescaled targets; this turns their loss back into the user's units.
        self.unit = unit
        self._n_small_changes = 0
        self._bar = tqdm(total=max_iter, desc=name) if verbose else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def running(self) -> bool:
        return not self.converged and len(self.losses) < self.max_iter

    def record(self, loss: float, patience: int = 1) -> None:
        loss = float(loss) * self.unit
        # A loss on its way to 0 falls by the same share for ever, so its size has a floor.
        size = max(abs(loss), self.tol * abs(self.losses[0])) if self.losses else 0.0
        small = bool(self.losses) and abs(self.losses[-1] - loss) <= self.tol * size
        self._n_small_changes = self._n_small_changes + 1 if small else 0
        self.converged = self.tol > 0 and self._n_small_changes >= patience
        self.losses.append(loss)
        if self._bar is not None:
            self._bar.set_postfix(loss=f"{loss:.6g}", refresh=False)
            self._bar.update()
