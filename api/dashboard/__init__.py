"""The dashboard: pages drawn on the server, whose buttons call the routes of the HTTP API."""
