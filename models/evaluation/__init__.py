"""How well a recipe does on labelled images: figures, and a sheet of its worst misses."""
