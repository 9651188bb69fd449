"""The sizes of the dino and the obstacles, and where they hit each other."""

import functools

import torch
from torch import Tensor

DINO_X, GROUND_Y = 50, 93
SMALL_CACTUS, LARGE_CACTUS, BIRD = range(3)
UNIT_WIDTHS, HEIGHTS = (17, 25, 46), (35, 50, 40)  # by kind
CACTUS_YS, BIRD_YS = (105, 90), (100, 75, 50)
BASE_GAPS = (72, 72, 90)

DINO_BOX = (42, 45)  # the width and height of its outer box
REACH = 80  # nothing further from the dino than this can hit it

# Boxes are (x, y, width, height), measured from the corner of their owner's outer box.
_HEAD_AND_BACK = [(22, 0, 17, 16), (1, 18, 30, 9), (1, 24, 29, 5)]
_BELLY_AND_LEGS = [(5, 30, 21, 4), (9, 34, 15, 4), (10, 35, 14, 8)]
_DINO_BOXES = (_HEAD_AND_BACK + _BELLY_AND_LEGS, [(1, 18, 55, 25)])  # upright, and ducking
_OBSTACLE_BOXES = (
    [(0, 7, 5, 27), (4, 0, 6, 34), (10, 4, 7, 14)],
    [(0, 12, 7, 38), (8, 0, 7, 49), (13, 10, 10, 38)],
    [(15, 15, 16, 5), (18, 21, 24, 6), (2, 14, 4, 3), (6, 10, 4, 7), (10, 8, 6, 9)],
)


def _obstacle_boxes(kind: int, count: int) -> list[tuple[int, ...]]:
    if count == 1 or kind == BIRD:
        return [*_OBSTACLE_BOXES[kind]]
    width = count * UNIT_WIDTHS[kind]  # the middle box stretches across the group
    first, (x, y, _, height), third = _OBSTACLE_BOXES[kind]
    return [first, (x, y, width - first[2] - third[2], height), (width - third[2], *third[1:])]


@functools.cache
def hits(device: torch.device) -> Tensor:
    """Tabulate the collisions, by [ducking, kind, count - 1, REACH + across, REACH + down]."""
    away = torch.arange(-REACH, REACH + 1)

    def overlap(dino: list, obstacle: list) -> Tensor:
        """Does any box of the one overlap any of the other? Touching is no hit."""
        a, b = torch.tensor(dino)[:, None, :, None], torch.tensor(obstacle)[None, :, :, None]
        corner = b[:, :, :2] + away
        axes = (a[:, :, :2] < corner + b[:, :, 2:]) & (corner < a[:, :, :2] + a[:, :, 2:])
        across, down = axes.flatten(0, 1).float().unbind(1)
        return across.T @ down > 0

    table = [
        overlap([(0, 0, *DINO_BOX)], [(0, 0, count * UNIT_WIDTHS[kind] - 2, HEIGHTS[kind] - 2)])
        & overlap(dino, _obstacle_boxes(kind, count))
        for dino in _DINO_BOXES
        for kind in range(3)
        for count in (1, 2, 3)
    ]
    return torch.stack(table).unflatten(0, (2, 3, 3)).to(device)
