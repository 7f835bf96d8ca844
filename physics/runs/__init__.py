"""Long simulations: their plan, their resumable store, and running them on Dask."""
