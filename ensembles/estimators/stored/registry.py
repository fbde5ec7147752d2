"""The names that make up the file format: its version, its types and estimators' private state.

A name on the left is the format's and outlives any renaming in the code. The fields of a `record`
and an estimator's parameters and public attributes are stored under their own names. Whatever
changes any of these changes the format, which the tests in tests/files notice.

To store a new private attribute, add it to `LAYOUT`, its class to `TYPES`, and an example to
tests/files/examples.py. Whatever a kernel assumes of it needs a check: of the value alone in its
`record`, and against the rest of the estimator in agreement.py.
"""

from dataclasses import replace
from typing import Any

import numpy as np

import ensembles
from ensembles._kernels.gradients import LossKind
from ensembles._kernels.outputs import Output
from ensembles.bagging.bootstrap import Sampling
from ensembles.bagging.patches import Pasting
from ensembles.boosting.losses import Loss
from ensembles.boosting.stopping import ModelSoFar
from ensembles.estimators.base import Estimator
from ensembles.estimators.decision_tree import DecisionTree
from ensembles.estimators.stored import borrowed, uncertainty
from ensembles.estimators.stored.agreement import check_sampling
from ensembles.estimators.stored.state import Layout
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.file import checks, schema
from ensembles.model.file.values import OMITTED, Registry, choice, record
from ensembles.model.trees import Trees
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.quantiles import LeafSamples

FORMAT = 1

LAYOUT = Layout(
    private={  # stored name: attribute, type
        "model": ("_model", AdditiveModel | AveragedModel | None),
        "loss": ("_loss", Loss),
        "link": ("_output", Output),
        "seed": ("_seed", int),
        "watched": ("_watched", tuple[str | None, Loss, bool]),
        "offset_column": ("_offset", int | None),
        "indicator_labels": ("_labels", np.ndarray | None),
        "member_baselines": ("_member_baselines", np.ndarray),
        "adds_init": ("_has_init", bool),
        "unshrunk_values": ("_steps", np.ndarray),
        "tree_templates": ("_templates", list[DecisionTree]),
        "bags": ("_bags", list[tuple[Sampling, int]]),
        "member_seeds": ("_seeds", list[int]),
        "samplings": ("_samplings", list[Sampling]),
        "widths": ("_widths", tuple[int, ...]),
        "members": ("_foreign", list[Any]),
        "leaf_samples": ("_leaf_samples", LeafSamples | None),
        "calibration": ("_calibration", Calibration | None),
        "frame_library": ("_frame_library", str | None),
    },
    skipped=frozenset({"_members", "_views", "_weighted", "_predict"}),
)

_LOSS_KINDS = {
    "squared": LossKind.SQUARED,
    "pinball": LossKind.PINBALL,
    "huber": LossKind.HUBER,
    "poisson": LossKind.POISSON,
    "gamma": LossKind.GAMMA,
    "tweedie": LossKind.TWEEDIE,
    "logistic": LossKind.LOGISTIC,
    "softmax": LossKind.SOFTMAX,
    "exponential": LossKind.EXPONENTIAL,
    "lambdarank": LossKind.LAMBDARANK,
    "callable": LossKind.CALLABLE,
}
_ADDITIVE = record("AdditiveModel", AdditiveModel, checks.check_additive)
_PUBLIC = [getattr(ensembles, name) for name in ensembles.__all__]

TYPES = Registry(
    [
        *(
            LAYOUT.stored_type(cls, is_shared=issubclass(cls, DecisionTree))
            for cls in _PUBLIC
            if isinstance(cls, type) and issubclass(cls, Estimator)
        ),
        *borrowed.TYPES,
        OMITTED,
        *schema.TYPES,
        *uncertainty.TYPES,
        _ADDITIVE,
        replace(_ADDITIVE, cls=ModelSoFar),
        record("AveragedModel", AveragedModel, checks.check_averaged),
        record("Trees", Trees, checks.check_trees),
        record("Sampling", Sampling, check_sampling, is_shared=True),
        record("Pasting", Pasting, check_sampling, is_shared=True),
        record("Loss", Loss),
        choice("LossKind", _LOSS_KINDS),
        choice("Link", {"identity": Output.RAW, "exp": Output.EXPONENTIAL, "sort": Output.SORTED}),
    ]
)
