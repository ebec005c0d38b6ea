"""Executors that run page jobs in a process pool or on Dask."""
