"""The protocol on a Dask cluster. Only this package and `distributed.py` import Dask."""
