"""SHAP values with the rows that they explain, as the shap package's plots take them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles.data import Column, Table
from ensembles.inspection import wording
from ensembles.inspection.readable import check_own, output_names


@dataclass(frozen=True, eq=False)
class ExplainedRows:
    values: np.ndarray  # as `shap_values` gives them
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    table: Table
    outputs: list[str] | None  # if the values have an axis for them

    @classmethod
    def of(cls, model: Any, X: Any, purpose: str) -> "ExplainedRows":
        check_own(model, purpose)
        tree_sum, names = model._tree_sum(), model._origins().columns
        table = model._encode(X)
        values = model._shap_of(tree_sum, table)
        outputs = output_names(model, values.shape[2]) if values.ndim == 3 else None
        return cls(values, names, tree_sum.schema.columns[: len(names)], table, outputs)

    def numbers(self, positions: Any) -> np.ndarray:
        """Some columns, with codes for levels and NaN where a value is missing."""
        columns, rows = Columns(self.table.columns), np.arange(self.table.n_rows)
        numbers = np.empty((len(rows), len(positions)), order="F")
        for place, position in enumerate(positions):
            numbers[:, place] = columns.take(position, rows)
            if self.columns[position].levels is not None:
                numbers[numbers[:, place] < 0, place] = np.nan
        return numbers


def explanation(model: Any, X: Any) -> Any:
    """Explain some rows, for the plots of the shap package, which must be installed.

    Parameters
    ----------
    model : fitted estimator that has `shap_values`
    X : table or sparse matrix of shape (n_samples, n_features)

    Returns
    -------
    shap.Explanation
        With the names of the columns and outputs. `data` is numeric, with codes for levels;
        `display_data` has the levels and dates themselves. Where there are several outputs,
        most plots take one: ``explanation[:, :, 1]``.
    """
    import shap

    explained = ExplainedRows.of(model, X, "explanation")
    data, expected = explained.numbers(range(len(explained.names))), model.expected_value_
    return shap.Explanation(
        explained.values,
        base_values=np.full((len(data), *np.shape(expected)), expected),
        data=data,
        display_data=_displayed(data, explained.columns),
        feature_names=list(explained.names),
        output_names=explained.outputs,
    )


def _displayed(data: np.ndarray, columns: tuple[Column, ...]) -> np.ndarray | None:
    places = [n for n, column in enumerate(columns) if column.levels or column.holds_times]
    if not places:
        return None
    shown = data.astype(object)
    for place in places:
        column, is_missing = columns[place], np.isnan(data[:, place])
        if column.levels:
            names, codes = wording.level_names(column), data[~is_missing, place].astype(np.intp)
        else:
            times, codes = np.unique(data[~is_missing, place], return_inverse=True)
            names = [wording.value_of(column, time) for time in times]
        shown[~is_missing, place] = np.array(names, object)[codes]
        shown[is_missing, place] = wording.MISSING
    return shown
