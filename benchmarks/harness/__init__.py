"""Real servers and `sparsight` processes on loopback, for benchmarks and system tests."""
