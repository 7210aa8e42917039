"""Pictures of stored results and samples, drawn on request. It may import `examination`."""
