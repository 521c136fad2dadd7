"""Which methods to combine, when the user names none."""

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.model.record import Point
from fitwright.verbs.compress.workshop import Piece, Workshop

WIDTHS = {128: 0.7, 48: 1.0}  # of a table's students, with their shares of the time that is left
BITS = (5.5, 4.5, 4.0, 3.5, 3.0)
SHORTEST_TRAINING = 10  # seconds
_NEURONS = Choice("prune-neurons", {"rounds": 2})
FOR_PRETRAINED = (Choice("distill", {"blocks": 0.7}), _NEURONS, Choice("distill", {}))
FOR_OTHERS = (_NEURONS, Choice("prune-weights", {"keep": 0.3}), _NEURONS)


def of_a_table(shop: Workshop, start: Piece) -> None:
    for width, share in WIDTHS.items():
        step, turn = Choice("distill", {"width": width}), Budget(share * (shop.budget.left - 1))
        if shop.is_far_enough(shop.measure(start.after(step, turn))):
            return


def of_a_network(shop: Workshop, start: Piece) -> None:
    """Fewer bits need no training, so they come first, and again after each change of shape."""
    budget, clock = shop.budget, Budget(0)
    piece, layers, point = start, *_with_most_integers(shop, start)
    closing = 1.3 * clock.spent
    _fewer_bits(shop, piece, layers, point)
    steps = FOR_PRETRAINED if start.pupil.tutor.is_pretrained else FOR_OTHERS
    for done, step in enumerate(steps):
        if shop.is_far_enough(point) or budget.left - closing < max(closing, SHORTEST_TRAINING):
            return
        turns = max(1, min(len(steps) - done, 2, int(budget.left / closing / 4)))
        try:
            piece = piece.after(step, Budget(budget.left / turns - closing))
        except FitwrightError as error:  # not every network has blocks, or neurons that can go
            log.info("Skipped %s. %s", step.name, error)
            continue
        _fewer_bits(shop, piece, layers, point := _as_integers(shop, piece, layers))


def _with_most_integers(shop: Workshop, piece: Piece) -> tuple[str, Point]:
    """Some networks cannot bear activations in 8 bits, least of all in their convolutions."""
    kinds = ("all", "none") if piece.pupil.net.is_text else ("all", "linear", "none")
    for layers in kinds:
        clock = Budget(0)
        point = _as_integers(shop, piece, layers)
        if point.lost <= shop.limits.bearable or shop.budget.left < clock.spent:
            break
    return layers, point


def _fewer_bits(shop: Workshop, piece: Piece, layers: str, point: Point) -> None:
    """They change the size, and not the speed."""
    clock, spent = Budget(0), len(shop.judge.rows) * point.seconds
    for done, bits in enumerate(BITS, 1):
        is_size_met = shop.limits.max_size and point.size <= 1e6 * shop.limits.max_size
        if is_size_met or shop.is_far_enough(point) or shop.budget.left < spent + 1:
            return
        point, spent = _as_integers(shop, piece, layers, bits), clock.spent / done


def _as_integers(shop: Workshop, piece: Piece, layers: str, bits: float | None = None) -> Point:
    options = ({"bits": bits} if bits else {}) | ({} if layers == "all" else {"layers": layers})
    return shop.measure(piece.after(Choice("int8", options), shop.budget))
