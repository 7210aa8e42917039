"""The SQL schema, a module per topic. Every module of this package is part of the migration."""
