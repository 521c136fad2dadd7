"""Any network as a list of layers, for people to read and to freeze."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from fitwright.core.errors import FitwrightError, quoted

LARGE = 0.45  # a module with this share of all weights is opened up
MOST_TOLD = 7


def size_of(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def copied(net: nn.Module) -> nn.Module:
    """A net may keep an activation from its last call, which `deepcopy` alone would refuse."""
    kept = (value for module in net.modules() for value in vars(module).values())
    values = (
        each for value in kept for each in (value if isinstance(value, list | tuple) else [value])
    )
    stale = {id(each): each.detach().clone() for each in values if getattr(each, "grad_fn", None)}
    return copy.deepcopy(net, stale)


def layers_of(net: nn.Module) -> dict[str, nn.Module]:
    """The stem, the blocks and so on, by name, in the order of their definition."""
    whole = size_of(net)

    def opened(name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
        holders = [child for child in module.children() if size_of(child)]
        is_list = (
            isinstance(module, nn.ModuleList | nn.Sequential) or size_of(module) > LARGE * whole
        )
        has_blocks = sum(any(map(size_of, holder.children())) for holder in holders)
        if (
            module is net
            or (is_list and has_blocks > (len(holders) > 1))
            or (
                any(isinstance(each, nn.ModuleList) for each in (module, *holders))
                or (has_blocks and size_of(module) > 2 * LARGE * whole)
            )
        ):
            for key, child in module.named_children():
                yield from opened(f"{name}.{key}".lstrip("."), child)
        else:
            yield name, module

    return dict(opened("", net))


def numbered_layers(body: nn.Module) -> dict[str, nn.Module]:
    """Those that have weights."""
    return {name: layer for name, layer in layers_of(body).items() if size_of(layer)}


def layers_numbered(spans: tuple[str, ...], body: nn.Module) -> list[nn.Module | nn.Parameter]:
    """Such as 1-4; the first two thirds without any. Loose weights go with the first layer."""
    layers = list(numbered_layers(body).values())
    numbers: set[int] = set() if spans else set(range(1, 1 + 2 * len(layers) // 3))
    for span in spans:
        found = re.fullmatch(r"(\d+)(?:-(\d+))?", span)
        first, last = map(int, found.groups(found[1])) if found else (0, 0)
        if not 1 <= first <= last <= len(layers):
            raise FitwrightError(
                f"Cannot freeze the layers {quoted(span)}. This backbone's are 1-{len(layers)}."
            )
        numbers.update(range(first, last + 1))
    owned = {id(weight) for layer in layers for weight in layer.parameters()}
    loose = [weight for weight in body.parameters() if id(weight) not in owned]
    return [*(layers[number - 1] for number in numbers), *loose * (1 in numbers)]


def told(module: nn.Module) -> str:
    """What it is made of."""
    leaves = [each for each in module.modules() if not any(each.children())]
    words = [_word(leaf) for leaf in leaves if not _does_nothing(leaf)]
    return ", ".join(words) if len(words) <= MOST_TOLD else type(module).__name__


@contextmanager
def watching(
    modules: Sequence[nn.Module], see: Callable[[nn.Module, Any, Any], None]
) -> Iterator[None]:
    """`see` gets each module, its first input and its first output, whenever one is called."""

    def first(value: Any) -> Any:
        return value[0] if isinstance(value, tuple | list) and value else value

    with ExitStack() as stack:
        for module in modules:
            hook = module.register_forward_hook(lambda m, x, y: see(m, first(x), first(y)))
            stack.callback(hook.remove)
        yield


def output_shapes(
    modules: Sequence[nn.Module], run: Callable[[], object]
) -> dict[nn.Module, tuple[int, ...]]:
    shapes = {}

    def see(module: nn.Module, x: Any, y: Any) -> None:
        shapes[module] = tuple(y.shape[1:]) if isinstance(y, Tensor) else ()

    with watching(modules, see):
        run()
    return shapes


def _word(leaf: nn.Module) -> str:
    if isinstance(leaf, nn.Conv2d):
        stride = f" stride {leaf.stride[0]}" * (leaf.stride[0] > 1)
        kind = "Depthwise" if leaf.groups == leaf.in_channels > 1 else "Conv"
        return f"{kind} {leaf.kernel_size[0]}x{leaf.kernel_size[1]}{stride}"
    return type(leaf).__name__.removesuffix("2d").removesuffix("1d")


def _does_nothing(leaf: nn.Module) -> bool:
    return isinstance(leaf, nn.Identity | nn.Sequential) or (
        isinstance(leaf, nn.Dropout) and not leaf.p
    )
