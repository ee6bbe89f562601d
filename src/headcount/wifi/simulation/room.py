"""A box-shaped room with furniture, one transmitting antenna and three receiving ones."""

from dataclasses import dataclass

import numpy as np

from headcount.core.arrays import Complexes, Floats

LIGHT_M_PER_S = 299_792_458.0
CARRIER_HZ = 2.437e9
SUBCARRIER_OFFSETS_HZ = 312_500.0 * np.r_[-28:-1:2, -1, 1:28:2, 28]
ANTENNA_HEIGHT_M = 1.0
CEILING_M = 2.8
FURNITURE = 14
WALL_REFLECTION = -0.55


@dataclass(frozen=True, eq=False)
class Room:
    """Positions are (x, y, z) in metres from one corner of the floor."""

    size_m: Floats
    transmitter: Floats
    receivers: Floats
    furniture: Floats
    furniture_echoes: Complexes
    carrier_hz: float

    def mirrored(self, antennas: Floats) -> tuple[Floats, Floats]:
        """Antennas and their images in the four walls, with the amplitude that each keeps."""
        images = np.tile(antennas, (5, 1, 1))
        for index, (axis, far) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)], 1):
            images[index, :, axis] = 2 * far * self.size_m[axis] - antennas[:, axis]
        return images, np.array([1.0] + [WALL_REFLECTION] * 4)


def build_room(number: int, carrier_hz: float = CARRIER_HZ) -> Room:
    """Room 0 has the size of the paper's, 3.5 × 5 m. The others are larger."""
    rng = np.random.default_rng([number, 0])
    floor_m = np.array([3.5, 5.0]) * (rng.uniform(1, 1.7, 2) if number else 1)
    size_m = np.append(floor_m, CEILING_M)
    ends = np.column_stack([rng.uniform(0.25, 0.75, 2), [0.05, 0.95]]) * floor_m
    transmitter, middle = np.column_stack([ends, [ANTENNA_HEIGHT_M] * 2])
    receivers = middle + np.outer([-1, 0, 1], [LIGHT_M_PER_S / carrier_hz / 2, 0, 0])
    echoes = rng.normal(0, 0.3, 2 * FURNITURE).view(np.complex128)
    furniture = rng.uniform(0, size_m, (FURNITURE, 3))
    return Room(size_m, transmitter, receivers, furniture, echoes, carrier_hz)
