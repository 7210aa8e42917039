"""The HTTP service: `app` builds it and `server` runs it."""
