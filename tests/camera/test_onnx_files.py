"""Each family's layout, as a graph that sees a red block only in that family's own input."""

import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.camera.onnx_files import IMAGENET_MEAN, IMAGENET_STD, OnnxDetector

SIDE = 64
CELLS = 8 * 8 + 4 * 4 + 2 * 2

# The picture is 128 × 64, and the person's box in it is (40, 8, 16, 48).
PADDED, STRETCHED = [24, 16, 8, 24], [24, 32, 8, 48]
RED = {
    "bgr": [0, 0, 255],
    "rgb": [1, 0, 0],
    "normalised": ((np.array([1, 0, 0]) - IMAGENET_MEAN.ravel()) / IMAGENET_STD.ravel()).tolist(),
}


def corners(centred):
    x, y, width, height = centred
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def table(rows, columns, row, values, fill=0.0):
    made = np.full((1, rows, columns), fill, np.float32)
    made[0, row, : len(values)] = values
    return made


def decoded_yolox():
    made = table(CELLS, 85, 9, [*PADDED, 0.9, 1])
    made[0, 10:, :2] = SIDE / 2
    return made


SHARES = [value / SIDE for value in STRETCHED]
LOGIT = float(np.log(9))
FAMILIES = {
    # Cell 19 is column 3 and row 2 of the finest grid.
    "yolox": ("bgr", {"output": table(CELLS, 85, 19, [0, 0, 0, np.log(3), 0.9, 1])}),
    "decoded yolox": ("bgr", {"output": decoded_yolox()}),
    "yolov5": ("rgb", {"output0": table(3 * CELLS, 85, 7, [*PADDED, 0.9, 1])}),
    "yolov8": ("rgb", {"output0": table(CELLS, 84, 7, [*PADDED, 0.9]).swapaxes(1, 2)}),
    "yolov10": ("rgb", {"output0": table(300, 6, 0, [*corners(PADDED), 0.9, 0])}),
    "ultralytics rt-detr": ("rgb", {"output0": table(300, 6, 0, [*SHARES, 0.9, 0])}),
    "older ultralytics rt-detr": ("rgb", {"output0": table(300, 24, 0, [*SHARES, 0.9])}),
    "rt-detr": (
        "rgb",
        {
            "labels": np.array([[2, 0]], np.float32),
            "boxes": table(2, 4, 1, corners(STRETCHED), fill=5),
            "scores": np.array([[0.95, 0.9]], np.float32),
        },
    ),
    "detr": (
        "normalised",
        {
            "logits": table(100, 92, 3, [-30, LOGIT, *[-30] * 89, 0]),
            "pred_boxes": table(100, 4, 3, SHARES),
        },
    ),
    "rf-detr": (
        "normalised",
        {"dets": table(300, 4, 3, SHARES), "labels": table(300, 91, 3, [-9, LOGIT], fill=-9)},
    ),
}
SECOND_INPUTS = {"rt-detr": ("orig_target_sizes", [1, 2]), "detr": ("pixel_mask", ["n", "h", "w"])}


@pytest.fixture
def write_graph(missing, tmp_path):
    """Writes a graph whose outputs are NaN unless its first pixel is `colour` or the probe."""
    try:
        from onnx import TensorProto, helper, numpy_helper, save
    except ImportError:
        missing("needs the train extra")

    def written(colour, outputs, second=None, **metadata):
        def constant(name, value, kind=np.float32):
            return numpy_helper.from_array(np.asarray(value, kind), name)

        known = [constant("start", [0, 0], np.int64), constant("end", [1, 1], np.int64)]
        known += [constant("axes", [2, 3], np.int64), constant("slack", 0.01)]
        known += [constant("red", np.reshape(colour, (3, 1, 1))), constant("probe", 0.5)]
        known += [constant("nan", np.nan)]
        nodes = [helper.make_node("Slice", ["images", "start", "end", "axes"], ["pixel"])]
        for name in ("red", "probe"):
            nodes += [
                helper.make_node("Sub", ["pixel", name], [f"{name} gap"]),
                helper.make_node("ReduceL1", [f"{name} gap"], [f"{name} sum"], keepdims=0),
                helper.make_node("Less", [f"{name} sum", "slack"], [f"is {name}"]),
            ]
        nodes.append(helper.make_node("Or", ["is red", "is probe"], ["is right"]))
        for name, value in outputs.items():
            known.append(constant(f"{name} value", value))
            nodes.append(helper.make_node("Where", ["is right", f"{name} value", "nan"], [name]))
        inputs = [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])]
        if second:
            inputs.append(helper.make_tensor_value_info(second[0], TensorProto.INT64, second[1]))
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(nodes, "detector", inputs, ports, known)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, metadata)
        save(model, tmp_path / "a.onnx")
        return tmp_path / "a.onnx"

    return written


def red_picture():
    return np.full((64, 128, 3), [255, 0, 0], np.uint8)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_layout_gets_its_own_input_and_gives_the_same_box(write_graph, family):
    pixels, outputs = FAMILIES[family]
    found = OnnxDetector(write_graph(RED[pixels], outputs, SECOND_INPUTS.get(family)))(
        red_picture()
    )
    np.testing.assert_allclose(found.boxes, [[40, 8, 16, 48]], atol=0.01)
    assert (found.count, found.scores[0]) == (1, pytest.approx(0.9, abs=0.001))


def test_the_class_called_person_is_used_wherever_it_is(write_graph):
    outputs = {"output0": table(CELLS, 6, 7, [*PADDED, 0.2, 0.9]).swapaxes(1, 2)}
    path = write_graph(RED["rgb"], outputs, names="{0: 'pedestrian', 1: 'People'}")
    assert OnnxDetector(path)(red_picture()).count == 1
    with pytest.raises(HeadcountError, match=r"no class called person\. It detects: cat, dog"):
        OnnxDetector(write_graph(RED["rgb"], outputs, names="['cat', 'dog']"))


def test_an_unknown_layout_is_refused_with_its_shapes(write_graph):
    path = write_graph(RED["rgb"], {"classes": np.zeros((1, 1000))})
    with pytest.raises(HeadcountError, match=r"images \[1, 3, 64, 64\].*classes \[1, 1000\]"):
        headcount.watch([red_picture()], rate_hz=1, detector=path)


def test_a_file_that_is_no_graph_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(HeadcountError, match="neither a Headcount model nor an ONNX file"):
        headcount.watch([red_picture()], rate_hz=1, detector=tmp_path / "a.onnx")
