"""Three generations of one detector. They differ in where the regions come from, and in whether
the convolutions run on each region or once on the whole image."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import ops
from torchvision.models.detection import anchor_utils, faster_rcnn, image_list, roi_heads, rpn

from fitwright.nets.fronts import Pixels

CHANNELS, HIDDEN, COARSEST = 64, 256, 16
POOLED, WARPED = 5, 48  # the side of a region: among shared features, and as an image of its own
Targets = list[dict[str, Tensor]]


class Maps(nn.Module):
    """One map of features from a timm model: its last two that are fine enough, added up."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        stages = [
            (at, each)
            for at, each in enumerate(model.feature_info)
            if each["reduction"] <= COARSEST
        ][-2:]
        self.model, self.indices = model, [at for at, _ in stages]
        model.prune_intermediate_layers(self.indices)
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(each["num_chs"], CHANNELS, 1), nn.GroupNorm(8, CHANNELS))
            for _, each in stages
        )
        self.smooth = nn.Sequential(nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        maps = self.model.forward_intermediates(
            x, self.indices, stop_early=True, intermediates_only=True
        )
        fine, *coarse = (lateral(each) for lateral, each in zip(self.laterals, maps, strict=True))
        added = sum((functional.interpolate(each, fine.shape[2:]) for each in coarse), fine)
        return self.smooth(added).float()  # type: ignore[no-any-return]


class Detector(nn.Module):
    def __init__(
        self, generation: str, front: Pixels, model: Any, classes: int, anchors: Sequence[float]
    ) -> None:
        super().__init__()
        self.generation, self.front, self.maps = generation, front, Maps(model)
        self.proposer = _proposer(anchors) if generation == "faster-rcnn" else None
        self.heads = roi_heads.RoIHeads(
            box_roi_pool=lambda x, boxes, shapes: self._regions(x, boxes, shapes[0]),
            box_head=faster_rcnn.TwoMLPHead(CHANNELS * POOLED**2, HIDDEN),
            box_predictor=_InFullPrecision(faster_rcnn.FastRCNNPredictor(HIDDEN, classes + 1)),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=32 if generation == "r-cnn" else 96,
            positive_fraction=0.35,
            bbox_reg_weights=None,
            score_thresh=0.03,
            nms_thresh=0.45,
            detections_per_img=100,
        )

    def train(self, mode: bool = True) -> "Detector":
        super().train(mode)
        self.maps.eval()  # batches are too small to say anything about the statistics
        return self

    def forward(
        self, x: Tensor, regions: list[Tensor], targets: Targets | None = None
    ) -> tuple[Targets, dict[str, Tensor]]:
        """What was found or, in training, the losses. Label 0 is the background."""
        x, losses = self.front(x), {}
        shapes = [(x.shape[2], x.shape[3])] * len(x)
        shared = x if self.generation == "r-cnn" else self.maps(x)
        if self.proposer is not None:
            with torch.autocast(x.device.type, enabled=False):  # 16 bits cannot count pixels
                regions, losses = self.proposer(
                    image_list.ImageList(x, shapes), {"": shared}, targets
                )
        found, own = self.heads(shared, regions, shapes, targets)
        return found, losses | own

    def _regions(self, shared: Tensor, boxes: list[Tensor], shape: tuple[int, int]) -> Tensor:
        scale = shared.shape[3] / shape[1]
        if self.generation == "r-cnn":
            crops = ops.roi_align(shared, boxes, WARPED, 1, 1, aligned=True).float()
            maps = [
                self.maps(some.contiguous(memory_format=torch.channels_last))
                for some in crops.split(128)
            ]
            return functional.adaptive_avg_pool2d(torch.cat(maps), POOLED)
        if self.generation == "fast-rcnn":
            return ops.roi_pool(shared, boxes, POOLED, scale)  # type: ignore[no-any-return]
        return ops.roi_align(shared, boxes, POOLED, scale, 1, aligned=True)  # type: ignore[no-any-return]


class _InFullPrecision(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return self.inner(x.float())


def _proposer(sides: Sequence[float]) -> nn.Module:
    anchors = anchor_utils.AnchorGenerator((tuple(sides),), ((0.5, 1.0, 2.0),))
    return rpn.RegionProposalNetwork(  # type: ignore[no-any-return]
        anchors,
        rpn.RPNHead(CHANNELS, anchors.num_anchors_per_location()[0]),
        fg_iou_thresh=0.7,
        bg_iou_thresh=0.3,
        batch_size_per_image=256,
        positive_fraction=0.5,
        pre_nms_top_n={"training": 800, "testing": 800},
        post_nms_top_n={"training": 200, "testing": 150},
        nms_thresh=0.7,
    )
