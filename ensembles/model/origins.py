"""How the features that trees split on map to the user's columns and their names."""

from dataclasses import dataclass

import numpy as np

from ensembles.data import Schema
from ensembles.data.derived import DerivedSchema, source_of


@dataclass(frozen=True)
class Origins:
    """The trees' features are the user's columns, followed by any that are derived from them."""

    columns: tuple[str, ...]  # the names of the user's columns
    derived: tuple[tuple[str, tuple[int, ...]], ...] = ()  # a name, and the columns it comes from

    @classmethod
    def of(cls, schema: Schema) -> "Origins":
        """Columns without names get scikit-learn's: x0, x1 and so on."""
        source = source_of(schema)
        columns = source.names or tuple(f"x{column}" for column in range(source.n_features))
        derived = schema.derived if isinstance(schema, DerivedSchema) else ()
        return cls(columns, tuple((each.label(columns), each.sources) for each in derived))

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each of the trees' features."""
        return (*self.columns, *(name for name, _ in self.derived))

    def by_column(self, amounts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Share each derived feature's amount equally among the columns that it comes from."""
        if not self.derived:
            return amounts
        result = amounts.take(np.arange(len(self.columns)), axis)
        by_feature, by_column = np.moveaxis(amounts, axis, 0), np.moveaxis(result, axis, 0)
        for feature, (_, sources) in enumerate(self.derived, len(self.columns)):
            for column in sources:
                by_column[column] += by_feature[feature] / len(sources)
        return result
