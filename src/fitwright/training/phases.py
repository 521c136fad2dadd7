"""From the options of any network to its phase and its pace."""

from collections.abc import Callable
from functools import partial

from torch import nn, optim

from fitwright.training.batches import Batches
from fitwright.training.loop import Edit, Loss, Phase
from fitwright.training.losses import l1, with_penalty
from fitwright.training.options import OptimizerName, Training
from fitwright.training.pace import Pace

# Each with its usual step size, as a multiple of Adam's.
_OPTIMIZERS: dict[OptimizerName, tuple[Callable[..., optim.Optimizer], float]] = {
    "adamw": (partial(optim.AdamW, betas=(0.9, 0.99), fused=True), 1),
    "adam": (partial(optim.Adam, fused=True), 1),
    "rmsprop": (optim.RMSprop, 0.3),
    "adagrad": (optim.Adagrad, 5),
    "momentum": (partial(optim.SGD, momentum=0.9), 15),
    "sgd": (optim.SGD, 60),
}


def rate_of(options: Training, adams_rate: float) -> float:
    return options.learning_rate or adams_rate * _OPTIMIZERS[options.optimizer][1]


def phase_of(
    net: nn.Module,
    loss: Loss,
    options: Training,
    adams_rate: float,
    factor: Callable[[str], float] = lambda name: 1,
) -> Phase:
    """`factor` scales the step size of a weight, by name. Biases and norms do not decay."""
    decay = options.weight_decay
    if decay is None:
        decay = 0.05 if options.optimizer == "adamw" else 5e-4
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in net.named_parameters():
        if weight.requires_grad:
            groups.setdefault((factor(name), decay * (weight.ndim > 1)), []).append(weight)
    rate = rate_of(options, adams_rate)
    optimizer = _OPTIMIZERS[options.optimizer][0](
        [{"params": ws, "lr": rate * f, "weight_decay": d} for (f, d), ws in groups.items()]
    )
    loss = with_penalty(loss, l1(options.l1)) if options.l1 else loss
    return Phase(net, loss, optimizer, edit_grads=(clipping(options.clip),) * bool(options.clip))


def clipping(length: float) -> Edit:
    return lambda net: nn.utils.clip_grad_norm_(net.parameters(), length)


def pace_of(options: Training, batches: Batches, usual_steps: int) -> Pace:
    limits = [options.steps, options.epochs and batches.steps_in(options.epochs)]
    return Pace(
        min((limit for limit in limits if limit is not None), default=usual_steps),
        options.warmup,
        options.decay,
    )
