from enum import IntEnum

import numpy as np

class Output(IntEnum):
    RAW = 0
    EXPONENTIAL = 1
    PROBABILITY = 2
    CLASS = 3
    SORTED = 4
    LABEL_PROBABILITY = 5

def from_scores(scores: np.ndarray, output: Output) -> np.ndarray: ...
