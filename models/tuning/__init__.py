"""Learn λ and η (Algorithms 1 to 3) and the limit of the verdict from labelled images."""
