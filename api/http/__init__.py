"""The routes of the HTTP API. They may import `workers` and `models`, and no other way in."""
