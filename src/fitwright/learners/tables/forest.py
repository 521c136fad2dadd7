"""Decision trees from any library as plain arrays, walked by ONNX Runtime."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.learners.tables.forms import Form
from fitwright.learners.tables.runtime import Compiled, compiled


@stored("forest")
class Forest(Compiled):
    """The sum of some trees. A child `c < 0` is the leaf `~c`; x <= threshold goes left."""

    roots: Array
    features: Array
    thresholds: Array
    gaps_go_left: Array
    children: Matrix  # left and right
    leaves: Matrix  # a value for every output, or a single one for the output of its tree
    tree_outputs: Array
    outputs: int

    def __call__(self, x: Matrix) -> Matrix:
        if self.leaves.shape[1] == 1:
            return self._summing(x)
        from scipy.sparse import csr_array

        reached = self.reached(x)
        starts = np.arange(0, reached.size + 1, reached.shape[1])
        choice = csr_array(
            (np.ones(reached.size), reached.ravel(), starts), (len(x), len(self.leaves))
        )
        return np.asarray(choice @ self._wide_leaves)

    def reached(self, x: Matrix) -> Matrix:
        """The leaf that each row reaches in each tree."""
        return self._locating(x).astype(np.int64)

    @cached_property
    def _wide_leaves(self) -> Matrix:
        return self.leaves.astype(np.float64)

    # In float64 the order of summing, which differs between one row and many, does not show.
    @cached_property
    def _summing(self) -> Form:
        return compiled([self.summing_node()], np.float64, {})

    @cached_property
    def _locating(self) -> Form:
        return compiled([self.locating_node()], np.float64, {})

    def summing_node(self) -> Any:
        """For trees that each give one output."""
        return self._node(self.leaves[:, 0], self.tree_outputs[self._tree_of_leaf()], self.outputs)

    def locating_node(self) -> Any:
        return self._node(np.arange(len(self.leaves)), self._tree_of_leaf(), len(self.roots))

    def _tree_of_leaf(self) -> Array:
        parents, sides = np.nonzero(self.children < 0)
        trees = np.zeros(len(self.leaves), np.int64)
        trees[~self.children[parents, sides]] = np.searchsorted(self.roots, parents, "right") - 1
        return trees

    def _node(self, values: Array, columns: Array, width: int) -> Any:
        from onnx import helper, numpy_helper

        parents, sides = np.nonzero(self.children >= 0)
        inner = self.children[parents, sides]
        if (inner <= parents).any() or np.bincount(inner, minlength=1).max() > 1:
            raise ValueError("the nodes do not form trees")
        node = helper.make_node(
            "TreeEnsemble",
            ["x"],
            ["y"],
            domain="ai.onnx.ml",
            n_targets=width,
            nodes_splits=numpy_helper.from_array(self.thresholds.astype(np.float64)),
            nodes_modes=numpy_helper.from_array(np.zeros(len(self.features), np.uint8)),
            leaf_weights=numpy_helper.from_array(values.astype(np.float64)),
        )
        is_leaf = self.children < 0
        places = np.where(is_leaf, ~self.children, self.children)
        for name, integers in {
            "tree_roots": self.roots,
            "nodes_featureids": self.features,
            "nodes_missing_value_tracks_true": self.gaps_go_left,
            "nodes_truenodeids": places[:, 0],
            "nodes_trueleafs": is_leaf[:, 0],
            "nodes_falsenodeids": places[:, 1],
            "nodes_falseleafs": is_leaf[:, 1],
            "leaf_targetids": columns,
        }.items():  # make_node would inspect every element
            attribute = node.attribute.add(name=name, type="INTS")
            attribute.ints.extend(integers.astype(np.int64).tolist())
        return node


def narrowed(thresholds: Array) -> Array:
    """Inputs are float32, so rounding a threshold down to float32 changes no answer."""
    narrow = np.clip(thresholds, -3e38, 3e38).astype(np.float32)
    return np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)


def single_tree(
    features: Array,
    thresholds: Array,
    gaps_go_left: Array,
    children: Matrix,
    leaves: Matrix,
    output: int = 0,
) -> Forest:
    if not len(features):  # a lone leaf: one test, both of whose answers lead to it
        features, thresholds, gaps_go_left = np.zeros((3, 1))
        children, leaves = np.array([[-1, -2]]), np.repeat(leaves, 2, axis=0)
    return Forest(
        np.zeros(1, np.int32),
        features.astype(np.int32),
        narrowed(thresholds),
        gaps_go_left.astype(bool),
        children.astype(np.int32),
        leaves.astype(np.float32),
        np.array([output], np.int32),
        max(output + 1, leaves.shape[1]),
    )


def summed(forests: Sequence[Forest], factor: float = 1.0) -> Forest:
    nodes = np.cumsum([0, *(len(forest.features) for forest in forests)], dtype=np.int32)
    leaves = np.cumsum([0, *(len(forest.leaves) for forest in forests)], dtype=np.int32)
    children = np.concatenate([forest.children for forest in forests])
    owner = np.repeat(np.arange(len(forests)), np.diff(nodes))[:, None]
    return Forest(
        np.concatenate([forest.roots + at for forest, at in zip(forests, nodes, strict=False)]),
        np.concatenate([forest.features for forest in forests]),
        np.concatenate([forest.thresholds for forest in forests]),
        np.concatenate([forest.gaps_go_left for forest in forests]),
        np.where(children < 0, children - leaves[owner], children + nodes[owner]),
        np.concatenate([forest.leaves for forest in forests]) * np.float32(factor),
        np.concatenate([forest.tree_outputs for forest in forests]),
        max(forest.outputs for forest in forests),
    )


def from_scikit_learn(tree: Any, values: Matrix, is_leaf: Array | None = None) -> Forest:
    """A fitted `tree_`, with `values` for every node. `is_leaf` may cut it short."""
    children = np.column_stack([tree.children_left, tree.children_right])
    kept = np.ones(len(children), bool)
    if is_leaf is None:
        is_leaf = children[:, 0] < 0
    else:
        for node in np.flatnonzero(children[:, 0] >= 0):  # parents come before their children
            kept[children[node]] = kept[node] and not is_leaf[node]
    inner, outer = kept & ~is_leaf, kept & is_leaf
    places = np.where(is_leaf, ~(np.cumsum(outer) - 1), np.cumsum(inner) - 1)
    tests = (tree.feature[inner], tree.threshold[inner], tree.missing_go_to_left[inner])
    return single_tree(*tests, places[children[inner]], values[outer])


@stored("median-forest")
class MedianForest:
    """The weighted median of the trees' predictions."""

    forest: Forest
    votes: Array

    def __call__(self, x: Matrix) -> Matrix:
        predictions = self.forest.leaves[self.forest.reached(x), 0].astype(float)
        order = np.argsort(predictions, axis=1)
        middle = (np.cumsum(self.votes[order], axis=1) >= self.votes.sum() / 2).argmax(axis=1)
        rows = np.arange(len(x))
        return np.asarray(predictions[rows, order[rows, middle]][:, None])
