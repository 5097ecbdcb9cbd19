"""Linear probes: a linear model on fixed features, solved by L-BFGS, with a penalty that cross-validation picks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ladle.data import Array
from ladle.data.splits.folds import seen_and_held

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "Tensor | csr_array"  # A row for each item. Rows should have a length of about 1.
Loss = Callable[[Tensor], Tensor]  # From the scores of some items to their mean loss.

PENALTIES = tuple(4.0**power for power in range(1, -11, -1))  # From the strongest.
SHARES = (0.0, 0.5, 0.8, 0.95)
TUNING_ITERATIONS = 40
HISTORY = 10
LEAST_GAIN = 0.002  # As a share of the loss.


class Linear(NamedTuple):
    weights: list[Tensor]  # For each matrix, its columns x the outputs.
    bias: Tensor

    def scores(self, matrices: Sequence[Matrix]) -> Tensor:
        return sum(map(_product, matrices, self.weights), self.bias)


class Tuning(NamedTuple):
    penalty: float
    share: float  # Of the second matrix, in a row's squared length.
    scores: Tensor  # They are of the held-out items, in their order, each from a model that had not seen it.
    loss: float


def standardised(features: Tensor) -> tuple[Tensor, Tensor, float]:
    """Centred, with rows of length 1 on average. Also returns the mean and the scale."""
    mean = features.mean(dim=0)
    scale = (features - mean).square().sum(dim=1).mean().sqrt().item() or 1.0
    return (features - mean) / scale, mean, scale


def mixed(matrices: Sequence[Matrix], share: float) -> list[Matrix]:
    """Side by side, their rows again have a length of 1."""
    if not share:
        return [matrices[0]]
    return [matrices[0] * math.sqrt(1 - share), matrices[1] * math.sqrt(share)]


def solve(
    matrices: Sequence[Matrix], loss: Loss, start: Linear, penalty: float, iterations: int, fits_bias: bool = True
) -> Linear:
    """Lower the items' summed loss plus `penalty / 2` times the squared weights. In scikit-learn, C is 1 / penalty."""
    used = [slice(None) if isinstance(one, Tensor) else np.unique(one.indices).tolist() for one in matrices]
    matrices = [one[:, own] for one, own in zip(matrices, used, strict=True)]  # Most buckets of n-grams are empty.
    weights = [weight[own].contiguous().clone() for weight, own in zip(start.weights, used, strict=True)]
    model, transposed = Linear(weights, start.bias.clone()), [one.T for one in matrices]
    solver = torch.optim.LBFGS(
        [*model.weights, model.bias],
        max_iter=iterations,
        history_size=HISTORY,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def objective() -> float:
        scores = model.scores(matrices).requires_grad_()
        with torch.enable_grad():
            total = len(scores) * loss(scores)
            (gradients,) = torch.autograd.grad(total, scores)
        # By hand from here, since torch has no fast gradient of a sparse product.
        for matrix, weight in zip(transposed, model.weights, strict=True):
            weight.grad = _product(matrix, gradients).add_(weight, alpha=penalty)
        model.bias.grad = gradients.sum(dim=0) * fits_bias
        return total.item() + penalty / 2 * sum(weight.square().sum().item() for weight in model.weights)

    solver.step(objective)
    whole = [torch.zeros_like(weight, memory_format=torch.contiguous_format) for weight in start.weights]
    for weight, own, found in zip(whole, used, model.weights, strict=True):
        weight[own] = found
    return Linear(whole, model.bias)


def tune(
    matrices: Sequence[Matrix],
    loss_of: Callable[[Array], Loss],
    folds: Array,
    bias: Tensor,
    penalty: float | None,
    shares: Sequence[float] = SHARES,
) -> Tuning:
    """Return the penalty, unless one is given, and the share of any second matrix, with the least held-out loss.

    `loss_of` takes the places of some items. Those whose fold is -1 are never held out.
    """
    seen, held = zip(*seen_and_held(folds), strict=True)
    places, small = np.concatenate(held), [_smallest(matrix) for matrix in matrices]

    def each_penalty(share: float, penalties: Sequence[float]) -> Iterator[Tuning]:
        """Each solution starts from the one before."""
        both = mixed(small, share)
        models = [Linear([torch.zeros(one.shape[1], len(bias)) for one in both], bias)] * len(seen)
        problems = [([one[own] for one in both], loss_of(own)) for own in seen]
        for one in penalties:
            models = [solve(*own, start, one, TUNING_ITERATIONS) for start, own in zip(models, problems, strict=True)]
            scores = torch.cat(
                [model.scores([matrix[own] for matrix in both]) for model, own in zip(models, held, strict=True)]
            )
            yield Tuning(one, share, scores[places.argsort()], loss_of(places)(scores).item())

    def each_share() -> Iterator[Tuning]:
        penalties = [penalty] if penalty else PENALTIES
        for share in shares if len(matrices) > 1 else (0.0,):
            yield (best := _while_falling(each_penalty(share, penalties)))
            penalties = [one for one in penalties if one <= 4 * best.penalty]

    return _while_falling(each_share())


def _while_falling(tunings: Iterator[Tuning]) -> Tuning:
    """Small gains end the search only once they shrink: under a strong penalty they are small too, but grow."""
    best, last_gain = next(tunings), 0.0
    for tuning in tunings:
        if not (gain := best.loss - tuning.loss) > min(last_gain, LEAST_GAIN * best.loss):
            break
        best, last_gain = tuning, gain
    return best


def _smallest(matrix: Matrix) -> Matrix:
    """Return a matrix on which a linear model does the same, and is solved sooner."""
    if isinstance(matrix, Tensor) or len(used := np.unique(matrix.indices)) > 2 * matrix.shape[0]:
        return compact(matrix)
    return matrix[:, used]


def compact(matrix: Matrix) -> Tensor:
    """With no more columns than rows, and the same products between rows. To a linear model, nothing has changed."""
    if isinstance(matrix, Tensor) and matrix.shape[1] <= matrix.shape[0]:
        return matrix
    products = gram(matrix)
    jitter = 1e-4 * products.diagonal().max().clamp(min=1) * torch.eye(len(products))  # Copies make them singular.
    return torch.linalg.cholesky(products.double() + jitter).float()


def gram(matrix: Matrix) -> Tensor:
    """Return the product of each row with each other."""
    return matrix @ matrix.T if isinstance(matrix, Tensor) else torch.from_numpy((matrix @ matrix.T).toarray())


def _product(matrix: Matrix, other: Tensor) -> Tensor:
    return matrix @ other if isinstance(matrix, Tensor) else torch.from_numpy(matrix @ other.numpy())
