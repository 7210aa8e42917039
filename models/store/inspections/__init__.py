"""Results, their running counts and their reviews. It may import `recipes` and `files`."""
