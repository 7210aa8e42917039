"""Master samples: parts of known verdict, and the checks that run them through the camera."""
