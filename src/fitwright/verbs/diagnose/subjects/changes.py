"""What can be changed about a user's network and its training, each with the code that does it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn, optim

from fitwright.data.target import Quantity
from fitwright.training.options import Decay
from fitwright.verbs.diagnose.networks.curvature import moved
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.networks.specimen import WEIGHTED
from fitwright.verbs.diagnose.subject import Direction
from fitwright.verbs.diagnose.subjects import habits, surgery
from fitwright.verbs.diagnose.subjects.setting import Setting

Edit = Callable[[nn.Module], nn.Module]
ADAMS_RATE, STAND_IN_STEPS = 0.003, 500
_HE = """for layer in net.modules():
    if isinstance(layer, (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)):
        if layer.weight.requires_grad:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)"""
_RESET = """for layer in net.modules():
    if all(weight.requires_grad for weight in layer.parameters(recurse=False)):
        getattr(layer, "reset_parameters", lambda: None)()"""
_EACH_GROUP = "for group in optimizer.param_groups:\n    group"


@dataclass(frozen=True)
class Regimen:
    loss: Callable[[Tensor, Tensor], Tensor] | None
    optimizer: Callable[[nn.Module], optim.Optimizer]
    rate: float
    epochs: float
    batch_size: int
    edits: tuple[Edit, ...] = ()
    weight_decay: float | None = None
    clip: float = 0.0
    decay: Decay = "none"

    @staticmethod
    def of(setting: Setting) -> "Regimen":
        rate = max(group["lr"] for group in setting.optimizer.settings)
        return Regimen(setting.loss, setting.optimizer, rate, setting.epochs, setting.batch_size)


@dataclass(frozen=True)
class Change:
    name: str
    words: str
    code: str
    apply: Callable[[Regimen], Regimen]


def _setting(name: str, words: str, code: str, **values: Any) -> Change:
    return Change(name, words, code, lambda regimen: replace(regimen, **values))


def _editing(name: str, words: str, code: str, edit: Edit, **values: Any) -> Change:
    """An edit of the weights comes before one that wraps the net, whichever was made first."""

    def apply(regimen: Regimen) -> Regimen:
        edits = (edit, *regimen.edits) if name in ("start", "net") else (*regimen.edits, edit)
        return replace(regimen, edits=edits, **values)

    return Change(name, words, code, apply)


def _rate(setting: Setting, rate: float) -> Change:
    """For the fastest group of weights. The others keep their ratios to it."""
    rate, rates = float(f"{rate:.2g}"), {group["lr"] for group in setting.optimizer.settings}
    how = f"= {rate:g}" if len(rates) == 1 else f"*= {rate / max(rates):.2g}"
    return _setting("rate", f"a learning rate of {rate:g}", f'{_EACH_GROUP}["lr"] {how}', rate=rate)


def _weight_decay(strength: float) -> Change:
    words = f"weight decay of {strength:g}" if strength else "no weight decay"
    code = f'{_EACH_GROUP}["weight_decay"] = {strength:g}'
    return _setting("penalty", words, code, weight_decay=strength)


def _epochs(count: float) -> Change:
    count = max(1, round(count))
    return _setting(
        "epochs", f"{count} epoch{'s' * (count > 1)}", f"epochs = {count}", epochs=count
    )


ADAM = _setting(
    "rate",
    "Adam",
    f"optimizer = optim.Adam(net.parameters(), lr={ADAMS_RATE})",
    optimizer=habits.adam,
    rate=ADAMS_RATE,
)
DECAY = _setting(
    "decay",
    "a learning rate that decays",
    "from torch.optim.lr_scheduler import LambdaLR\n"
    "schedule = LambdaLR(optimizer, lambda step: min(1, (1 - step / steps) / 0.7))",
    decay="linear",
)
CLIP = _setting(
    "clip",
    "clipped gradients",
    "nn.utils.clip_grad_norm_(net.parameters(), 1.0)  # before each step",
    clip=1.0,
)
HE = _editing("start", "He's initialisation", _HE, surgery.he_started)
RESET = _editing("start", "a fresh start", _RESET, surgery.reset)


def remedies(setting: Setting, regimen: Regimen, sign: Sign) -> list[tuple[Change, ...]]:
    match sign.cause:
        case "loss-pairing":
            return [(_usual_loss(setting),)]
        case "missing-inputs" | "unscaled-inputs":
            return [(_standardised(setting),)]
        case "unscaled-target":
            return [(_rescaled_output(setting),)]
        case "saddle":
            code = "net = found.repaired  # or start from random weights, which lie off the saddle"
            words = "a step along the Hessian's most negative direction"
            return [(_editing("start", words, code, lambda net: moved(net, sign.advice)),)]
        case "exploding-gradients":
            return [(RESET, CLIP), (HE, CLIP)]
        case "vanishing-gradients":
            starts = (HE,), *_activation(setting, surgery.SATURATING, nn.ReLU)
            return [(*each, CLIP) for each in starts]  # a deep net that wakes up may explode
        case "dead-units":
            return [(HE,), *_activation(setting, (nn.ReLU,), nn.LeakyReLU)]
        case "minimum":
            return [(RESET,)]
        case "valley":
            return [(_momentum(regimen),), (ADAM,)]
        case "nan-loss":
            gentler = _rate(setting, regimen.rate / 30), CLIP
            return [(_usual_loss(setting),), gentler] if setting.loss else [gentler]
    return [(_rate(setting, sign.advice / factor),) for factor in (1, 5)]


def variants(setting: Setting, regimen: Regimen, direction: Direction) -> Iterator[Change]:
    groups = setting.optimizer.settings
    if direction == "optimiser":
        if regimen.optimizer is setting.optimizer:  # a change of rate would undo one of optimizer
            yield from (_rate(setting, regimen.rate * factor) for factor in (4, 1 / 4))
            yield from [ADAM] * ("betas" not in groups[0])
        yield DECAY
        if regimen.epochs < 3 * setting.epochs:
            yield _epochs(3 * regimen.epochs)
    elif direction == "smaller":
        yield _epochs(regimen.epochs / 3)
        code = f"# Put nn.Dropout({surgery.DROPOUT}) before each nn.Linear, unless it comes first."
        yield _editing("dropout", f"dropout of {surgery.DROPOUT}", code, surgery.with_dropout)
        is_decoupled = groups[0].get("decoupled_weight_decay")
        yield _weight_decay(float(f"{0.001 / regimen.rate:.2g}") if is_decoupled else 0.01)
    elif any(group.get("weight_decay") for group in groups):
        yield _weight_decay(0.0)


def smaller_batches(setting: Setting) -> Change | None:
    if (size := min(setting.batch_size, len(setting.case.folds[0].train))) < 256:
        return None
    size = max(32, size // 16)
    return _setting("batch", f"batches of {size}", f"batch_size = {size}", batch_size=size)


def shallower(setting: Setting) -> Change | None:
    """No wider than the user's net and trained like it, so that only the depth differs."""
    widths = [len(layer.weight) for layer in setting.net.modules() if isinstance(layer, WEIGHTED)]
    if len(widths) < 6 or setting.x.ndim not in (2, 4) or surgery.are_codes(setting.x):
        return None
    made, code = _standard_net(setting, min(widths[:-1]) * (16 if setting.x.ndim == 4 else 1), 1)
    return _editing("net", "a shallower net", code, made, loss=None)


def stand_in(setting: Setting, words: str, width: int, depth: int) -> Change:
    """A standard net in the user's place, trained in a standard way."""
    (made, code), size = _standard_net(setting, width, depth), min(setting.batch_size, 64)
    fewest = STAND_IN_STEPS * size / len(setting.case.folds[0].train)
    epochs = round(max(min(setting.epochs, 30), fewest))
    code += f"\n# Trained by Adam at a decaying {ADAMS_RATE}: {epochs} epochs in batches of {size}."
    training = {"loss": None, "optimizer": habits.adam, "rate": ADAMS_RATE, "decay": "linear"}
    return _editing("net", words, code, made, epochs=epochs, batch_size=size, **training)


def _standard_net(setting: Setting, width: int, depth: int) -> tuple[Edit, str]:
    target, outputs = setting.case.target, setting.output_of(setting.net)[0].numel()

    def made(_: nn.Module) -> nn.Sequential:
        net = surgery.plain(setting.sample, outputs, width, depth)
        return net.append(_unscaling(target)) if isinstance(target, Quantity) else net

    with setting.hardware.own_randomness(0):
        leaves = [each for each in made(setting.net).modules() if not any(each.children())]
    return made, f"net = found.repaired  # {', '.join(type(leaf).__name__ for leaf in leaves)}"


def _usual_loss(setting: Setting) -> Change:
    target, squashed = setting.case.target, setting.squashing(setting.net)
    if isinstance(target, Quantity) and squashed:
        words, code = "no bound on the output", f"# Remove the last {squashed}."
        return _editing("loss", words, code, lambda net: nn.Sequential(net, surgery.Unsquash()))
    if isinstance(target, Quantity):
        code = "loss = lambda output, y: nn.functional.mse_loss(output.flatten(), y.flatten())"
        return _setting("loss", "squared error, row by row", code, loss=habits.squared_error)
    is_binary = setting.output_of(setting.net)[0].numel() == 1 or len(target.names) > 1
    code = "loss = nn.BCEWithLogitsLoss()" if is_binary else "loss = nn.CrossEntropyLoss()"
    code += f"  # and remove the net's last {squashed}" * (squashed in ("Softmax", "Sigmoid"))
    return _setting("loss", "cross-entropy on raw scores", code, loss=None)


def _standardised(setting: Setting) -> Change:
    axis = "0" if setting.x.ndim == 2 else ""
    code = (
        "x = x.where(x.isfinite(), torch.nan)\n"
        f"mean = x.nanmean({axis})  # of the training rows\n"
        f"x = ((x - mean) / (x - mean).square().nanmean({axis}).sqrt()).nan_to_num(0, 0, 0)"
    )
    front = surgery.Rescale(*surgery.moments(setting.sample))
    return _editing("inputs", "standardised inputs", code, lambda net: nn.Sequential(front, net))


def _unscaling(target: Quantity) -> nn.Module:
    return surgery.Rescale(
        torch.tensor(-target.center / target.scale), torch.tensor(1 / target.scale)
    )


def _rescaled_output(setting: Setting) -> Change:
    target = setting.case.target
    assert isinstance(target, Quantity)
    code = f"y = (y - {target.center:.6g}) / {target.scale:.6g}  # and undo that on predictions"
    return _editing(
        "target",
        "a standardised target",
        code,
        lambda net: nn.Sequential(net, _unscaling(target)),
        loss=None,
    )


def _activation(setting: Setting, kinds: tuple[type, ...], new: type) -> list[tuple[Change, ...]]:
    if not (names := surgery.hidden(setting.net, kinds)):
        return []
    code = f"for name in {names}:\n    net.set_submodule(name, nn.{new.__name__}())\n{_HE}"
    words = f"{new.__name__} and He's initialisation"
    return [(_editing("start", words, code, surgery.swapped(kinds, new)),)]


def _momentum(regimen: Regimen) -> Change:
    rate = float(f"{regimen.rate / 2:.2g}")
    code = f"optimizer = optim.SGD(net.parameters(), lr={rate:g}, momentum=0.9)"
    return _setting("rate", "momentum", code, optimizer=habits.momentum, rate=rate)
