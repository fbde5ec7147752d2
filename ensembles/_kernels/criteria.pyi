from enum import IntEnum

class Criterion(IntEnum):
    GINI = 0
    ENTROPY = 1
    SQUARED_ERROR = 2
    POISSON = 3
    ABSOLUTE_ERROR = 4
