"""The parts of `sklearn_recsys.distributed`. Only this package and that module import Dask."""
