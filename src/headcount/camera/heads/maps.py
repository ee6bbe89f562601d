"""Running the network over a picture of any size."""

import os
from itertools import product

import numpy as np

from headcount.camera.heads.geometry import CELL_PX, PADDING_GREY, Map
from headcount.core.arrays import Bytes, Floats

# Nothing leaves the machine. The runtime reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

TILE_PX, MARGIN_PX, STRIDE_PX = 1280, 96, 16


class Runner:
    def __init__(self, network: bytes) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        # It would keep a plan and a buffer for every shape of picture that it has seen.
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            shape = self._tile(np.zeros((STRIDE_PX, STRIDE_PX, 3), np.uint8)).shape
        except Exception as error:  # the runtime's errors share no narrower class
            raise ValueError("its network does not run") from error
        if shape != (len(Map), 2, 2):
            raise ValueError(f"its network gives maps of shape {shape}")

    def maps(self, rgb: Bytes) -> Floats:
        """(Map, rows, columns), in overlapping tiles so that memory is bounded."""
        height, width, _ = rgb.shape
        maps = np.empty((len(Map), -(-height // CELL_PX), -(-width // CELL_PX)), np.float32)
        for top, left in product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
            above, before = min(top, MARGIN_PX), min(left, MARGIN_PX)
            reach = TILE_PX + MARGIN_PX
            tile = self._tile(rgb[top - above : top + reach, left - before : left + reach])
            cells = TILE_PX // CELL_PX
            part = maps[:, top // CELL_PX :, left // CELL_PX :][:, :cells, :cells]
            inner = tile[:, above // CELL_PX :, before // CELL_PX :]
            part[:] = inner[:, : part.shape[1], : part.shape[2]]
        return maps

    def _tile(self, rgb: Bytes) -> Floats:
        return self._session.run(None, {"rgb": network_input(rgb)})[0][0]


def network_input(rgb: Bytes) -> Floats:
    height, width, _ = rgb.shape
    shape = 1, 3, height + -height % STRIDE_PX, width + -width % STRIDE_PX
    padded = np.full(shape, PADDING_GREY, np.float32)
    padded[0, :, :height, :width] = rgb.transpose(2, 0, 1)
    return padded
