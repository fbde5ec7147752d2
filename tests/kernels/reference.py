"""Plain NumPy versions of the boosting kernels."""

import numpy as np

LEVEL_COST = 0.5


def rounded(gradients, coarse, fine):
    """Each row's gradient and hessian as histograms see them, and as leaves do."""
    exact = gradients.astype(float)
    finely = np.rint(exact / fine) * fine
    if not coarse[0]:
        return finely, finely
    bits = np.arange(len(gradients), dtype=np.uint32) * np.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x85EBCA77)
    bits ^= bits >> 13
    fractions = np.column_stack([bits >> 20, bits >> 8 & 4095])
    coarsely = np.floor((np.trunc(exact / coarse * 4096) + fractions) / 4096) * coarse
    is_outlier = (abs(exact / coarse) > 511).any(axis=1, keepdims=True)
    return np.where(is_outlier, finely, coarsely), finely


def histogram(bins, pairs, n_bins):
    """Gradients, hessians and counts, shaped (3, n_bins)."""
    return np.array([np.bincount(bins, column, n_bins) for column in (*pairs.T, None)])


def is_supported(cells):
    return cells[1] * cells[2].sum() >= 10 * cells[1].sum()


def cuts(cells, is_categorical, smoothing):
    """Each way to cut one feature, as a mask of the bins that go left."""
    gradient, hessian, count = cells
    n_bins = len(count)
    if not is_categorical:
        without_missing = np.tri(n_bins, dtype=bool)[:-1]
        with_missing = without_missing[:-1] | (np.arange(n_bins) == n_bins - 1)
        return np.vstack([without_missing, with_missing]) if count[-1] else without_missing
    supported = is_supported(cells)
    keys = (gradient / (hessian + smoothing)).astype(np.float32)
    masks = supported & (keys <= np.unique(keys[supported])[:-1, None])
    is_late = masks.sum(axis=1, keepdims=True) > (supported.sum() + 1) // 2
    return masks | (is_late & ~supported)


def step(sums, growth, lower, upper):
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.sign(sums[0]) * np.maximum(abs(sums[0]) - growth.l1, 0)
        return np.clip(-slope / (sums[1] + growth.l2), lower, upper)


def best_split(bins, pairs, growth, lower, upper):
    """The gain, the feature, the bins that go left, and the midpoint of the children's values."""

    def benefit(sums):
        value = step(sums, growth, lower, upper)
        with np.errstate(invalid="ignore"):
            fall = -value * (2 * sums[0] + (sums[1] + growth.l2) * value)
        return fall - 2 * growth.l1 * abs(value)

    best = (growth.min_gain, None, None, None)
    for feature, column in enumerate(bins):
        cells = histogram(column, pairs, growth.n_bins[feature])
        masks = cuts(cells, growth.is_categorical[feature], growth.level_smoothing)
        left, right = cells @ masks.T, cells @ ~masks.T
        values = step(left, growth, lower, upper), step(right, growth, lower, upper)
        with np.errstate(invalid="ignore"):
            is_allowed = (
                (np.minimum(left[2], right[2]) >= growth.min_rows)
                & (np.minimum(left[1], right[1]) >= growth.min_hessian)
                & (growth.monotone[feature] * (values[1] - values[0]) >= 0)
                & (values[0] != values[1])
            )
            gains = benefit(left) + benefit(right) - benefit(cells.sum(axis=1))
        gains -= LEVEL_COST * growth.has_many_levels[feature] * is_supported(cells).sum()
        gains = np.where(is_allowed, gains, 0)
        if gains.max(initial=0) > best[0] * (1 + 1e-12):
            cut = gains.argmax()
            best = gains[cut], feature, masks[cut], (values[0][cut] + values[1][cut]) / 2
    return best if best[1] is not None else (0.0,)


def grow(bins, pairs, growth, is_sampled):
    """Best-first growth that sums every node afresh. Returns the gains and each row's leaf."""

    def leaf(rows, depth, lower, upper):
        sampled = rows[is_sampled[rows]]
        split = best_split(bins[:, sampled], pairs[sampled], growth, lower, upper)
        return split if depth < growth.max_depth else (0.0,), rows, depth, lower, upper

    leaves, gains = [leaf(np.arange(len(pairs)), 0, -growth.max_step, growth.max_step)], []
    while len(leaves) < growth.max_leaves:
        ranks = [
            (split[0] > 0, -depth * growth.is_depthwise, split[0]) for split, _, depth, *_ in leaves
        ]
        index = ranks.index(max(ranks))
        split, rows, depth, lower, upper = leaves[index]
        if split[0] == 0:
            break
        gain, feature, left_bins, middle = split
        goes_left = left_bins[bins[feature, rows]]
        sides = [(lower, middle), (middle, upper)]
        sign = growth.monotone[feature]
        left, right = sides[::sign] if sign else [(lower, upper)] * 2
        leaves[index] = leaf(rows[goes_left], depth + 1, *left)
        leaves.append(leaf(rows[~goes_left], depth + 1, *right))
        gains.append(gain)
    labels = np.empty(len(pairs), int)
    for index, (_, rows, *_) in enumerate(leaves):
        labels[rows] = index
    return gains, labels


def leaf_of(trees, tree, row, is_categorical):
    """Walk one tree with one row of numbers and level codes."""
    first = trees.split_start[tree]
    node = 0 if trees.split_start[tree + 1] > first else -1
    while node >= 0:
        split = first + node
        value, missing_left = row[trees.feature[split]], trees.missing_left[split]
        if is_categorical[trees.feature[split]]:
            goes_left = missing_left != (value in trees.levels_of(split))
        else:
            goes_left = missing_left if np.isnan(value) else value <= trees.threshold[split]
        node = trees.left[split] if goes_left else trees.right[split]
    return ~node
