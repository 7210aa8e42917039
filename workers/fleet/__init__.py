"""`sparsight worker` and its pool processes. It may import all of `workers`."""
