"""Errors that are found in a column's values and named by whoever knows the column."""

import traceback
from collections.abc import Sequence

MAX_LISTED = 5  # enough to show the pattern, few enough to read


class ColumnError(Exception):
    """What is wrong with a column, worded to follow its name: "holds text, but ..."."""

    def __init__(self, problem: str, raise_as: type[Exception] = ValueError) -> None:
        super().__init__(problem)
        self.raise_as = raise_as

    def about(self, subject: str) -> Exception:
        """The error that the user sees."""
        return self.raise_as(f"{subject} {self}")


class Origin(Exception):
    """Stands as an error's cause, to show a traceback whose frames are gone or far away."""

    @classmethod
    def of(cls, error: BaseException, place: str = "in the fit") -> "Origin":
        return cls(f"raised {place}\n{''.join(traceback.format_exception(error))}")


def complex_error() -> ColumnError:
    return ColumnError(
        "holds complex numbers. Complex data not supported: pass the real and imaginary parts "
        "separately."
    )


def type_error(found: object) -> ColumnError:
    return ColumnError(
        f"holds values of type {found}. Each value of this argument must be a string, a real "
        "number, a date, a duration or missing: convert them.",
        TypeError,
    )


def listing(values: Sequence[object]) -> str:
    """The first few values, for a message."""
    more = len(values) - MAX_LISTED
    return ", ".join(map(repr, values[:MAX_LISTED])) + (f" and {more} more" if more > 0 else "")
