"""Labels, numeric targets and weights as checked arrays. Results may be the user's own arrays."""

import numbers
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from ensembles.data.cells import NUMBERS, TEXT
from ensembles.data.errors import ColumnError, listing
from ensembles.data.frames import find_series_reader, is_from, read_frame
from ensembles.data.limits import MAX_CLASSES
from ensembles.data.misread import describe_text, refuse_misread_labels
from ensembles.data.raw import Coded, Values, from_array, typed

_CALLER_OF_FIT = 5  # frames up from the warning: two helpers, the public function, `fit`


def _alone(counts: Any) -> Any:
    return counts


@dataclass(frozen=True, eq=False)
class Target:
    """A `y` that was checked piece by piece: finite numbers, or positions among `classes`."""

    values: np.ndarray
    classes: np.ndarray | None
    add: Callable[[Any], Any] = _alone  # adds the counts of other workers' rows to these rows'

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = self.values if self.classes is None else self.classes[self.values]
        return np.array(values, dtype, copy=copy)

    def coded_as(self, classes: np.ndarray | None, name: str) -> np.ndarray:
        if classes is None or self.classes is None or classes is self.classes:
            return self.values
        return match_classes(self.classes, classes, len(self.classes), name)[self.values]


def read_target(y: Any, n_rows: int, has_classes: bool) -> Target:
    """One piece's `y`. Several columns are numbers, even for a classifier."""
    shape, _, _ = _open_target(y, n_rows, "y", multi_output=True)
    has_outputs = len(shape) == 2 and shape[1] > 1
    if has_classes and not has_outputs:
        classes, codes = encode_classes(y, n_rows)
        return Target(codes, classes)
    return Target(numeric_target(y, n_rows, multi_output=has_outputs), None)


def join_classes(classes: np.ndarray | None, others: np.ndarray | None) -> np.ndarray | None:
    if classes is None or others is None:
        return None
    if isinstance(classes[0], str) != isinstance(others[0], str):
        raise ValueError(
            f"y holds {listing(others.tolist())}, but held {listing(classes.tolist())} in the rows "
            "before. Labels must be all strings or all whole numbers."
        )
    return np.union1d(classes, others)


def encode_classes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them in the narrowest unsigned dtype."""
    if isinstance(y, Target) and y.classes is not None:
        return y.classes, y.values
    return _learn_classes(*_labels(y, n_rows, "y"))


def encode_outputs(
    y: Any, n_rows: int, known: list[np.ndarray] | None = None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each output's classes, and codes shaped (n_rows, n_outputs). `known` fixes the classes."""
    _, columns, read = _open_target(y, n_rows, "y", multi_output=True)
    labels = [_column_labels(_read(column, read, "y"), y, "y") for column in columns]
    if known is None:
        classes, codes = zip(*(_learn_classes(*output) for output in labels), strict=True)
        return list(classes), np.column_stack(codes)
    if len(known) != len(labels):
        raise ValueError(f"y has {len(labels)} outputs, but had {len(known)} in the earlier fit.")
    pairs = zip(labels, known, strict=True)
    return known, np.column_stack([_class_codes(c, old.tolist(), "y") for (c, _), old in pairs])


def _learn_classes(coded: Coded, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    levels = coded.levels()
    if len(levels) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(levels):,} classes, but at most {MAX_CLASSES:,} are supported. If it is "
            "a quantity, use a regressor."
        )
    if TEXT in coded.kinds and not coded.is_category:
        refuse_misread_labels(levels, len(coded.codes))
    classes = np.array(levels, dtype)
    if classes.dtype.kind == "f" and classes.tolist() != levels:  # integers beyond 64 bits
        classes = np.array(levels, object)
    return classes, _class_codes(coded, levels, "y")


def match_classes(y: Any, classes: np.ndarray, n_rows: int, name: str = "y_val") -> np.ndarray:
    """Each row's position among the classes of an earlier `encode_classes`."""
    if isinstance(y, Target) and y.classes is not None:
        return y.coded_as(classes, name)
    coded, _ = _labels(y, n_rows, name)
    return _class_codes(coded, classes.tolist(), name)


def numeric_target(y: Any, n_rows: int, name: str = "y", multi_output: bool = False) -> np.ndarray:
    """Finite C-contiguous float64. With `multi_output`, a 2-D `y` keeps its shape."""
    if isinstance(y, Target) and y.classes is None and (multi_output or y.values.ndim == 1):
        return y.values
    shape, columns, read = _open_target(y, n_rows, name, multi_output)
    if len(shape) == 1 or not multi_output:
        return _finite(_read(columns[0], read, name), name)
    if type(columns) is np.ndarray and columns.dtype.kind in "biuf":
        return _finite(Values(columns.T.reshape(-1)), name, shape[1]).reshape(shape)
    return np.column_stack([_finite(_read(column, read, name), name) for column in columns])


def row_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> np.ndarray | None:
    """Finite, non-negative float64 weights that are not all zero; None if there are none."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Number | np.bool_):
        sample_weight = np.full(n_rows, sample_weight)
    shape, columns, read = _open(sample_weight, name)
    if shape != (n_rows,):
        raise ValueError(
            f"{name}.shape == {shape}, expected {(n_rows,)}! Sample weights must be 1D array or "
            "scalar, with one weight for each row of X."
        )
    weights = _finite(_read(columns[0], read, name), name)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(
            f"Negative values in data passed to `{name}`: row {row} has {weights[row]}. Weights "
            "must be zero or more."
        )
    if not weights.any():
        raise ValueError(
            f"{name} is zero for every row. Sample weights must contain at least one non-zero "
            "number."
        )
    return weights


def apply_class_weight(
    class_weight: Any,
    classes: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray | None,
    y: Any = None,
) -> np.ndarray | None:
    """Multiply each row's weight by that of its class. "balanced" counts rows of some weight."""
    if class_weight is None:
        return weights
    add = y.add if isinstance(y, Target) else _alone
    if isinstance(class_weight, Mapping):
        factors = _class_factors(class_weight, classes.tolist())
    elif isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.bincount(codes if weights is None else codes[weights > 0], None, len(classes))
        counts = add(counts)
        factors = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    else:
        raise ValueError(
            "class_weight must be None, 'balanced' or a dict from label to weight, got "
            f"{class_weight!r}."
        )
    with np.errstate(over="ignore"):
        product = factors[codes] if weights is None else factors[codes] * weights
    if add(np.count_nonzero(product)) and not product.any():  # other workers have the weight
        return product
    return row_weights(product, len(codes), "class_weight times sample_weight")


def _class_factors(class_weight: Mapping[Any, Any], labels: list[Any]) -> np.ndarray:
    # Either alone is ordinary (a default of 1; a fold that lacks a class); both suggest a typo.
    unweighted = [label for label in labels if label not in class_weight]
    if unweighted and len(labels) - len(unweighted) < len(class_weight):
        raise ValueError(
            f"The classes, [{listing(unweighted)}], are not in class_weight, whose keys are "
            f"{listing(list(class_weight))}. Use the labels of y as keys."
        )
    for label, factor in class_weight.items():
        if not (isinstance(factor, numbers.Real) and 0 <= float(factor) < np.inf):
            raise ValueError(
                f"class_weight[{label!r}] is {factor!r}, but must be a finite number, zero or more."
            )
    return np.array([class_weight.get(label, 1) for label in labels], np.float64)


def _open(value: Any, name: str) -> tuple[tuple[int, ...], Any, Callable[[Any], Any]]:
    """An argument's shape, its columns, and the function that reads one."""
    if read := find_series_reader(value):
        return (len(value),), [value], read
    if frame := read_frame(value):
        return (len(value), len(frame[1])), frame[1], frame[2]
    if issparse(value):
        raise TypeError(
            f"Sparse data was passed for {name}, but dense data is required. Use '.toarray()' to "
            "convert it to a dense array."
        )
    if isinstance(value, list | tuple):
        # As objects, because NumPy would turn a NaN among strings into the label "nan".
        value = np.array(value, object)
    array = value if np.ma.is_masked(value) else np.asarray(value)
    return array.shape, array.T if array.ndim == 2 else [array], from_array


def _open_target(
    y: Any, n_rows: int, name: str, multi_output: bool = False
) -> tuple[tuple[int, ...], Any, Callable[[Any], Any]]:
    if y is None:
        raise ValueError(
            f"This estimator requires {name} to be passed, but the target {name} is None."
        )
    shape, columns, read = _open(y, name)
    if len(shape) not in (1, 2) or len(columns) == 0 or (len(columns) > 1 and not multi_output):
        wanted = "a 1d or 2d array" if multi_output else "a 1d array"
        raise ValueError(f"{name} should be {wanted}, got an array of shape {shape} instead.")
    if shape[0] != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {shape[0]}]. "
            f"{name} must have one value for each row."
        )
    if len(shape) == 2 and not multi_output:
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected. Please change the "
            f"shape of {name} to (n_samples, ), for example using ravel().",
            DataConversionWarning,
            stacklevel=_CALLER_OF_FIT,
        )
    return shape, columns, read


def _read(column: Any, read: Callable[[Any], Any], name: str) -> Values | Coded:
    try:
        return typed(read(column))
    except ColumnError as error:
        raise error.about(name) from None


def _not_finite(name: str, row: int, is_missing: bool) -> ValueError:
    what = "NaN or a missing value" if is_missing else "infinity"
    return ValueError(f"Input {name} contains {what}, first in row {row}. Drop or fill such rows.")


def _finite(data: Values | Coded, name: str, n_outputs: int = 1) -> np.ndarray:
    if not data.kinds <= {NUMBERS}:
        found = " and ".join(sorted(data.kinds))
        advice = describe_text(data.coded().values) if TEXT in data.kinds else "Convert it."
        raise ValueError(f"{name} must hold numbers, but holds {found}. {advice}")
    array = np.ascontiguousarray(data.numbers(), np.float64)
    is_finite = np.isfinite(array)
    if not is_finite.all():
        first = int(is_finite.argmin())
        raise _not_finite(name, first // n_outputs, np.isnan(array[first]))
    return array


def _labels(y: Any, n_rows: int, name: str) -> tuple[Coded, Any]:
    """Checked labels, and the dtype of their classes (None to infer it)."""
    _, columns, read = _open_target(y, n_rows, name)
    return _column_labels(_read(columns[0], read, name), y, name)


def _column_labels(data: Values | Coded, y: Any, name: str) -> tuple[Coded, Any]:
    if not (data.kinds <= {NUMBERS} or data.kinds == {TEXT}):
        raise ValueError(
            f"Unknown label type: {name} holds {' and '.join(sorted(data.kinds))}. Labels must be "
            "all strings or all whole numbers."
        )
    if isinstance(data, Values):
        if data.array.dtype.kind == "f":
            _refuse_continuous(data, name)  # before a million distinct values are factorised
        return data.coded(), data.array.dtype.newbyteorder("=")
    if TEXT not in data.kinds:
        _refuse_continuous(data, name)
        levels = getattr(getattr(y, "dtype", None), "categories", None)  # pandas has these
        return data, None if levels is None else np.asarray(levels[:0]).dtype
    if isinstance(y, np.ndarray):
        return data, str if y.dtype.kind == "S" else y.dtype
    return data, str if isinstance(y, list | tuple) or is_from("polars", "Series", y) else object


def _refuse_continuous(data: Values | Coded, name: str) -> None:
    array = _finite(data, name)
    is_fraction = array != np.trunc(array)
    if is_fraction.any():
        raise ValueError(
            f"Unknown label type: continuous. {name} holds {array[is_fraction.argmax()]}, but a "
            "classifier needs whole numbers or strings as labels. Use a regressor, or convert them."
        )


def _class_codes(coded: Coded, classes: list[Any], name: str) -> np.ndarray:
    code_of = {label: code for code, label in enumerate(classes)}
    if unseen := [label for label in coded.levels() if label not in code_of]:
        raise ValueError(
            f"{name} contains previously unseen labels: {listing(unseen)}. The classes are "
            f"{listing(classes)}."
        )
    missing = len(classes)
    codes = coded.spread([code_of[v] for v in coded.values], missing, np.min_scalar_type(missing))
    if codes.max() == missing:
        raise _not_finite(name, int(codes.argmax()), is_missing=True)
    return codes.astype(np.min_scalar_type(missing - 1), copy=False)
