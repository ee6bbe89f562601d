"""These are the peers: other tools' face detectors, and a network of CSRNet's shape."""

from collections.abc import Callable
from pathlib import Path

import cv2
import dlib
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from headcount.camera.faces.detector import SMALLEST_FACE_PX
from headcount.camera.frame import grey_of, scaled
from headcount.core.arrays import Bytes, Floats

# YuNet's faces count from this score.
YUNET_THRESHOLD = 0.6

# The smallest face that dlib finds. Pictures are enlarged for it to find smaller ones.
DLIB_SMALLEST_PX = 80

# The widths of CSRNet's layers: its front end, and then its dilated back end.
CSRNET = [64, 64, "pool", 128, 128, "pool", 256, 256, 256, "pool", 512, 512, 512]
CSRNET_DILATED = [512, 512, 512, 256, 128, 64]


Boxes = Callable[[Bytes], Floats]


def yunet(sets: Path) -> Boxes:
    """Returns a function that gives YuNet's boxes, as left, top, width and height in pixels."""
    detector = cv2.FaceDetectorYN.create(
        sets / "onnx/yunet_n_dynamic.onnx", "", (32, 32), YUNET_THRESHOLD
    )

    def boxes(rgb: Bytes) -> Floats:
        detector.setInputSize(rgb.shape[1::-1])
        found = detector.detect(np.ascontiguousarray(rgb[..., ::-1]))[1]
        return np.empty((0, 4)) if found is None else found[:, :4]

    return boxes


def dlib_hog(smallest_px: float = SMALLEST_FACE_PX) -> Boxes:
    """Returns a function that gives dlib's boxes, for faces of `smallest_px` or more."""
    detector, scale = dlib.get_frontal_face_detector(), DLIB_SMALLEST_PX / smallest_px

    def boxes(rgb: Bytes) -> Floats:
        found = detector(scaled(grey_of(rgb), scale))
        return (
            np.reshape([(f.left(), f.top(), f.width(), f.height()) for f in found], (-1, 4)) / scale
        )

    return boxes


def csrnet() -> Callable[[Bytes], object]:
    """Returns a function that runs CSRNet's layers with random weights, to measure their speed."""
    nodes, weights, last, channels, rng = [], [], "rgb", 3, np.random.default_rng(0)
    layers = [(width, 1) for width in CSRNET] + [(width, 2) for width in CSRNET_DILATED]
    for index, (width, gap) in enumerate(layers):
        name = str(index)
        if width == "pool":
            halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
            nodes.append(helper.make_node("MaxPool", [last], [name], **halving))
        else:
            values = rng.normal(0, (4.5 * channels) ** -0.5, (width, channels, 3, 3))
            weights.append(numpy_helper.from_array(values.astype("f4"), f"w{name}"))
            spacing, channels = {"dilations": [gap] * 2, "pads": [gap] * 4}, width
            nodes.append(helper.make_node("Conv", [last, f"w{name}"], [f"c{name}"], **spacing))
            nodes.append(helper.make_node("Relu", [f"c{name}"], [name]))
        last = name
    ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("rgb", last))
    graph = helper.make_graph(nodes, "csrnet", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda rgb: session.run(None, {"rgb": rgb.transpose(2, 0, 1)[None].astype("f4")})
