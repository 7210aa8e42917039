"""A module per protocol. Each only carries the signals of the one `handshake`."""
