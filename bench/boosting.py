"""Histogram gradient boosting: each library, held to the same model size.

Peers go through their own training and prediction calls, which skip the checks of their
scikit-learn wrappers. Each keeps its own defaults for regularising categorical splits.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from bench.case import NDCG_AT, QUANTILE, Case, Rows, Task
from bench.contender import OURS, Call, Contender, Family

ROUNDS = 100
LEAVES = 31
LEARNING_RATE = 0.1
BINS = 255
ROWS_PER_LEAF = 20
TOP_RANKS = 30  # whose pairs LambdaRank looks at

# LightGBM and XGBoost damp Poisson steps by exp(0.7) by default, which halves the learning rate.
# LightGBM refuses zero.
POISSON_DAMPING = 1e-9


def _hessian_per_leaf(case: Case) -> float:
    """Sum the first round's hessian over a smallest leaf, for libraries that cannot count rows."""
    y, weight = case.train.y, case.train.weight
    hessian = 1.0
    if case.is_classification:
        shares = np.bincount(y, weight)
        rarest = shares.min() / shares.sum()
        hessian = rarest * (1 - rarest)
    elif case.task == "count":
        hessian = np.average(y, weights=weight)
    elif case.task == "ranking":
        hessian = 1 / case.train.query_sizes.mean()  # a query's add up to about one
    return float(ROWS_PER_LEAF * hessian * (1 if weight is None else weight.mean()))


class _Given(Contender):
    """It takes features as the case's user has them."""

    def convert(self, rows: Rows) -> Rows:
        return replace(rows, X=self.convert_test(rows.X))

    def convert_test(self, X: np.ndarray) -> Any:
        return self.case.as_given(X)


class _Estimator(_Given):
    """scikit-learn's interface."""

    def takes_case(self) -> bool:
        return self.case.task != "ranking"

    def _fit(self, module: Any, family: str, rows: Rows, **parameters: Any) -> None:
        kind, losses = "Regressor", {"count": "poisson", "quantile": "quantile"}
        if self.case.task == "quantile":
            parameters["quantile"] = QUANTILE
        if self.case.is_classification:
            kind = "Classifier"
        elif self.case.task == "ranking":
            kind, parameters["ndcg_at"] = "Ranker", NDCG_AT
        else:
            parameters["loss"] = losses.get(self.case.task, "squared_error")
        queries = {} if rows.query is None else {"groups": rows.query}
        self.model = getattr(module, family + kind)(
            max_leaf_nodes=LEAVES,
            max_depth=None,
            learning_rate=LEARNING_RATE,
            max_bins=BINS,
            min_samples_leaf=ROWS_PER_LEAF,
            l2_regularization=0.0,
            early_stopping=False,
            random_state=0,
            **parameters,
        ).fit(rows.X, rows.y, sample_weight=rows.weight, **queries)

    def calls(self) -> list[Call]:
        name = "predict_proba" if self.case.is_classification else "predict"
        return [Call(name, getattr(self.model, name))]


class Ensembles(_Estimator):
    distribution = "ensembles"
    family, rounds = "HistGradientBoosting", "max_iter"

    def fit(self, rows: Rows, size: int) -> None:
        import ensembles

        parameters = {self.rounds: size, "categorical_features": self.case.categorical or None}
        self._fit(ensembles, self.family, rows, n_jobs=self.threads, **parameters)

    def leaves_per_tree(self) -> float:
        trees = self.model._model.trees
        return len(trees.value) / len(trees)


class BoostedTrees(Ensembles):
    family, rounds = "BoostedTrees", "n_estimators"

    def takes_case(self) -> bool:
        return True


class ScikitLearn(_Estimator):
    distribution = "scikit-learn"

    def takes_case(self) -> bool:
        return super().takes_case() and not self.case.is_sparse

    def convert(self, rows: Rows) -> Rows:
        return replace(rows, X=self.convert_test(np.asfortranarray(rows.X)))

    def convert_test(self, X: np.ndarray) -> Any:
        fits_frame = self.case.is_frame and max(self.case.levels) <= BINS
        return self.case.as_given(X) if fits_frame else X.astype(np.float64)

    def fit(self, rows: Rows, size: int) -> None:
        from sklearn import ensemble

        native = [feature for feature, count in enumerate(self.case.levels) if 0 < count <= BINS]
        parameters = {"max_iter": size, "categorical_features": native or None}
        self._fit(ensemble, "HistGradientBoosting", rows, **parameters)

    def leaves_per_tree(self) -> float:
        trees = [tree for trees in self.model._predictors for tree in trees]
        return float(np.mean([tree.get_n_leaf_nodes() for tree in trees]))

    def note(self) -> str:
        return f"ordinal codes above {BINS} levels" if max(self.case.levels) > BINS else ""


class _Booster(_Given):
    """A native interface: a dictionary of parameters, and float32 throughout."""

    extra: ClassVar[dict[str, Any]] = {}

    def __init__(self, case: Case, threads: int) -> None:
        super().__init__(case, threads)
        self.parameters = self._parameters() | self.extra

    @abstractmethod
    def _parameters(self) -> dict[str, Any]:
        """Spell the common settings in the library's own names."""

    def convert(self, rows: Rows) -> Rows:
        weight = None if rows.weight is None else rows.weight.astype(np.float32)
        return super().convert(replace(rows, y=rows.y.astype(np.float32), weight=weight))


class LightGBM(_Booster):
    distribution = "lightgbm"

    def _parameters(self) -> dict[str, Any]:
        objectives: dict[Task, dict[str, Any]] = {
            "binary": {"objective": "binary"},
            "multiclass": {"objective": "multiclass", "num_class": self.case.n_classes},
            "regression": {"objective": "regression"},
            "count": {"objective": "poisson", "poisson_max_delta_step": POISSON_DAMPING},
            "quantile": {"objective": "quantile", "alpha": QUANTILE},
            "ranking": {"objective": "lambdarank", "lambdarank_truncation_level": TOP_RANKS},
        }
        return objectives[self.case.task] | {
            "num_leaves": LEAVES,
            "max_depth": -1,
            "learning_rate": LEARNING_RATE,
            "max_bin": BINS,
            "min_data_in_leaf": ROWS_PER_LEAF,
            "lambda_l2": 0.0,
            "metric": "none",
            "num_threads": self.threads,
            "verbose": -1,
        }

    def fit(self, rows: Rows, size: int) -> None:
        import lightgbm

        options = {"group": rows.query_sizes, "categorical_feature": self.case.categorical}
        data = lightgbm.Dataset(rows.X, rows.y, weight=rows.weight, **options)
        self.model = lightgbm.train(self.parameters, data, size)

    def calls(self) -> list[Call]:
        return [Call("predict", self.model.predict)]

    def leaves_per_tree(self) -> float:
        return float(np.mean([tree["num_leaves"] for tree in self.model.dump_model()["tree_info"]]))


class QuantizedLightGBM(LightGBM):
    extra: ClassVar = {"use_quantized_grad": True}


class _XGBoostStyle(_Booster):
    """XGBoost's parameters, which hessboost shares."""

    def _parameters(self) -> dict[str, Any]:
        objectives: dict[Task, dict[str, Any]] = {
            "binary": {"objective": "binary:logistic"},
            "multiclass": {"objective": "multi:softprob", "num_class": self.case.n_classes},
            "regression": {"objective": "reg:squarederror"},
            "count": {"objective": "count:poisson", "max_delta_step": 0.0},
            "quantile": {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE},
            "ranking": {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": TOP_RANKS},
        }
        return objectives[self.case.task] | {
            "tree_method": "hist",
            "grow_policy": "lossguide",
            "max_leaves": LEAVES,
            "max_depth": 0,
            "eta": LEARNING_RATE,
            "max_bin": BINS,
            "min_child_weight": _hessian_per_leaf(self.case),
            "lambda": 0.0,
            "nthread": self.threads,
        }

    def _matrix(self, matrix_type: Any, rows: Rows, **options: Any) -> Any:
        if rows.query is not None:
            options["qid"] = rows.query
        if self.case.is_frame:
            options["enable_categorical"] = True
        elif self.case.categorical:
            types = ["c" if count else "q" for count in self.case.levels]
            options |= {"feature_types": types, "enable_categorical": True}
        return matrix_type(rows.X, label=rows.y, weight=rows.weight, **options)


class XGBoost(_XGBoostStyle):
    distribution = "xgboost-cpu"

    def fit(self, rows: Rows, size: int) -> None:
        import xgboost

        data = self._matrix(xgboost.QuantileDMatrix, rows, max_bin=BINS, nthread=self.threads)
        self.model = xgboost.train(self.parameters, data, size)

    def calls(self) -> list[Call]:
        predict = partial(self.model.inplace_predict, validate_features=False)
        return [Call("inplace_predict", predict)]

    def leaves_per_tree(self) -> float:
        return float(np.mean([tree.count("leaf=") for tree in self.model.get_dump()]))


class Hessboost(_XGBoostStyle):
    distribution = "hessboost"

    def convert(self, rows: Rows) -> Rows:
        X = rows.X.copy()
        if self._has_array:
            X.setflags(write=False)  # it borrows the values only if nothing can write to them
        return super().convert(replace(rows, X=X))

    @property
    def _has_array(self) -> bool:
        return not (self.case.is_sparse or self.case.is_frame)

    def fit(self, rows: Rows, size: int) -> None:
        import hessboost

        data = self._matrix(hessboost.DMatrix, rows, copy=not self._has_array)
        self.model = hessboost.train(self.parameters, data, size)

    def calls(self) -> list[Call]:
        out = np.empty(self.model.num_outputs, dtype=np.float32)
        one_row = Call("predict_row", partial(self.model.predict_row, out=out), flat_row=True)
        return [Call("predict", self.model.predict), *[one_row] * self._has_array]

    def leaves_per_tree(self) -> float:
        return float(np.mean([np.sum(tree.left < 0) for tree in self.model.model_info().trees]))


class QuantizedHessboost(Hessboost):
    extra: ClassVar = {"use_quantized_grad": True}


class Bonsai(_Booster):
    distribution = "bonsai-gbt"

    def takes_case(self) -> bool:
        return self.case.task != "ranking" and not self.case.is_sparse

    def convert_test(self, X: np.ndarray) -> np.ndarray:
        return X  # it takes no categories

    def _parameters(self) -> dict[str, Any]:
        objectives: dict[Task, dict[str, Any]] = {
            "binary": {"dispatch.objective_name": "logloss"},
            "multiclass": {
                "dispatch.objective_name": "softmax",
                "objective.n_classes": self.case.n_classes,
            },
            "regression": {"dispatch.objective_name": "mse"},
            "count": {"dispatch.objective_name": "poisson"},
            "quantile": {
                "dispatch.objective_name": "quantile",
                "objective.quantile_alpha": QUANTILE,
            },
        }
        return objectives.get(self.case.task, {}) | {
            "dispatch.grower_name": "leafwise",
            "tree.max_leaves": LEAVES,
            "tree.max_depth": 255,  # its way to say no limit
            "booster.learning_rate": LEARNING_RATE,
            "bin_mapper.max_bin": BINS,
            # The row count only stops small nodes from splitting; the hessian bounds the children.
            "tree.min_data_in_leaf": ROWS_PER_LEAF,
            "tree.min_child_hess": _hessian_per_leaf(self.case),
            "tree.lambda_l2": 0.0,
            "parallel.n_threads": self.threads,
        }

    def fit(self, rows: Rows, size: int) -> None:
        import bonsai

        parameters = self.parameters | {"booster.n_iters": size}
        self.model = bonsai.train(parameters, rows.X, rows.y, sample_weight=rows.weight)

    def calls(self) -> list[Call]:
        names = ["predict_proba"] if self.case.is_classification else []
        if self.case.task != "multiclass":  # with two classes, this gives the probability too
            names.append("predict")
        return [Call(name, getattr(self.model, name)) for name in names]

    def leaves_per_tree(self) -> float:
        text = self.model.dump()
        return text.count("leaf=") / text.count("tree ")

    def note(self) -> str:
        return "ordinal codes for categories" if self.case.categorical else ""


FAMILY = Family(
    settings=(
        f"{ROUNDS} rounds of {LEAVES} leaves, grown leaf-wise with no depth limit; learning rate "
        f"{LEARNING_RATE}; {BINS} bins; {ROWS_PER_LEAF} rows a leaf, or their hessian; no L2"
    ),
    size=ROUNDS,
    reference="lightgbm",
    contenders={
        OURS: Ensembles,
        "scikit-learn": ScikitLearn,
        "lightgbm": LightGBM,
        "lightgbm-quantized": QuantizedLightGBM,
        "xgboost": XGBoost,
        "bonsai": Bonsai,
        "hessboost": Hessboost,
        "hessboost-quantized": QuantizedHessboost,
    },
)
