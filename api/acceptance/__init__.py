"""The acceptance report's page, which the command and the routes share. It imports no way in."""
