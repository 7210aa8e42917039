"""Finding defects by two-step sparse reconstruction: arrays in, frozen records out."""
