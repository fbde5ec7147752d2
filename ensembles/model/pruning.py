"""The sequence of subtrees that minimal cost-complexity pruning goes through."""

import heapq

import numpy as np

from ensembles.model.trees import Trees

# A cut of some splits at once: minus their mean gain, their total gain, and their number.
Step = tuple[float, float, int]


def pruning_path(tree: Trees) -> tuple[np.ndarray, np.ndarray]:
    """The alpha at which each subtree takes over, and its leaves' total impurity.

    From the bottom up, a split takes along the steps below it that would come no earlier than its
    own. Each subtree keeps the rest in a heap, latest first.
    """
    gains, left, right = tree.gain.tolist(), tree.left.tolist(), tree.right.tolist()
    heaps: dict[int, list[Step]] = {}
    for split in reversed(range(len(gains))):
        smaller, heap = sorted((heaps.pop(left[split], []), heaps.pop(right[split], [])), key=len)
        for step in smaller:
            heapq.heappush(heap, step)
        gain, n_splits = gains[split], 1
        while heap and -heap[0][0] >= gain / n_splits:
            _, more_gain, more_splits = heapq.heappop(heap)
            gain, n_splits = gain + more_gain, n_splits + more_splits
        heapq.heappush(heap, (-gain / n_splits, gain, n_splits))
        heaps[split] = heap

    steps = np.array([(0, tree.leaf_errors.sum(), 0), *sorted(heaps.get(0, []), reverse=True)])
    total_weight = tree.weight.sum(dtype=float)
    return np.abs(steps[:, 0]) / total_weight, np.cumsum(steps[:, 1]) / total_weight
