import numpy as np


class Network:
    def describe(self, small: np.ndarray) -> list[np.ndarray]: ...
