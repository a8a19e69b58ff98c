"""Resizing and cropping."""

import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, tf

IMAGE, PLANES = floats(2, 4, 5, 2), floats(1, 2, 4, 5)
BOXES = np.array([[0.1, 0.15, 0.8, 0.9], [0.9, 0.7, -0.2, 0.15], [0.3, 0.35, 0.45, 1.4]], "f4")
BATCH = np.array([1, 0, 1], "i4")


def size(*lengths):
    return const(lengths, "i4")


def moved(kernel, **attrs):
    shift = {"scale": const([0.7, 1.6]), "translation": const([0.3, -1.2])}
    return tf("ScaleAndTranslate", images=IMAGE, size=size(4, 7), kernel_type=kernel, **shift, **attrs)


def scaled(x, *scales, **attrs):
    return onnx("Resize", x, None, const([float(s) for s in scales]), **attrs)


def sized(x, *sizes, **attrs):
    return onnx("Resize", x, None, None, const(sizes), **attrs)


def coordinates(name):
    return {"coordinate_transformation_mode": name}


CASES = [
    tf("ResizeBilinear", images=IMAGE, size=size(7, 3)),
    tf("ResizeBilinear", images=IMAGE, size=np.array([1, 9], "i4"), align_corners=True).static(),
    tf("ResizeBilinear", images=ints(1, 3, 3, 1, low=0, dtype="u1"), size=size(5, 2), half_pixel_centers=True),
    tf("ResizeBilinear", images=floats(0, 3, 3, 1), size=size(5, 2)),
    tf("ResizeBilinear", images=floats(1, 0, 3, 1), size=size(5, 2)).fails("is empty"),
    tf("ResizeBicubic", images=IMAGE, size=size(7, 3)),
    tf("ResizeBicubic", images=IMAGE, size=size(3, 9), half_pixel_centers=True),
    tf("ResizeNearestNeighbor", images=IMAGE, size=size(8, 10)).static(),
    tf("ResizeNearestNeighbor", images=ints(1, 4, 5, 1), size=size(7, 3), align_corners=True),
    tf("ResizeArea", images=IMAGE, size=size(3, 7)),
    moved("lanczos3"),
    moved("keyscubic", antialias=False),
    tf("ResizeBilinearGrad", grads=IMAGE, original_image=floats(2, 3, 7, 2), half_pixel_centers=True),
    tf("ResizeBicubicGrad", grads=IMAGE, original_image=floats(2, 3, 7, 2), align_corners=True),
    tf("ResizeNearestNeighborGrad", grads=IMAGE, size=size(3, 7)),
    tf(
        "ScaleAndTranslateGrad",
        grads=IMAGE,
        original_image=floats(2, 3, 7, 2),
        scale=const([1.3, 0.7]),
        translation=const([0.0, 0.4]),
    ),
    tf("CropAndResize", image=IMAGE, boxes=BOXES, box_ind=BATCH, crop_size=size(3, 4), extrapolation_value=7.0),
    tf(
        "CropAndResize",
        image=ints(2, 4, 5, 1),
        boxes=const(BOXES),
        box_ind=BATCH,
        crop_size=size(1, 3),
        method="nearest",
    ),
    tf("CropAndResize", image=IMAGE, boxes=floats(0, 4), box_ind=ints(0), crop_size=size(2, 2)),
    tf("CropAndResize", image=IMAGE, boxes=BOXES, box_ind=BATCH + 1, crop_size=size(2, 2)).fails("out of range"),
    tf(
        "CropAndResizeGradImage",
        grads=floats(3, 2, 3, 2),
        boxes=BOXES,
        box_ind=BATCH,
        image_size=size(2, 4, 5, 2),
        T="float32",
    ),
    tf(
        "CropAndResizeGradBoxes",
        grads=floats(3, 2, 3, 2),
        image=IMAGE,
        boxes=const([[0.0, 0, 1, 1], *BOXES[1:].tolist()]),
        box_ind=BATCH,
    ),
    scaled(PLANES, 1, 1, 2, 2, nearest_mode="floor", **coordinates("asymmetric")),
    scaled(PLANES, 1, 1, 0.6, 1.7, mode="linear"),
    scaled(PLANES, 2, 3, mode="linear", axes=[-1, 2], **coordinates("pytorch_half_pixel")),
    scaled(PLANES, 1, 1, 1.6, 0.7, mode="linear", opset=19, **coordinates("half_pixel_symmetric")),
    scaled(PLANES, 1, 1, 0.6, 1.7, mode="linear", **coordinates("align_corners")),
    scaled(ints(3, 4, dtype="i1"), 1.5, 0.8, nearest_mode="ceil"),
    scaled(ints(1, 1, 3, 4, low=0, high=256, dtype="u1"), 1, 1, 2, 4, mode="linear"),
    scaled(PLANES, 1, 1, 0, 1).fails("must be positive"),
    sized(PLANES, 1, 2, 7, 3, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    sized(PLANES, 1, 2, 2, 3, mode="cubic", antialias=1),
    sized(PLANES, 3, 3, mode="linear", axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
    sized(floats(1, 1, 2, 3, 2), 1, 1, 3, 2, 5, mode="linear"),
    onnx(
        "Resize",
        PLANES,
        const([0, 0, 0.1, 0.3, 1, 1, 0.8, 1.3]),
        None,
        const([1, 2, 3, 4]),
        mode="linear",
        extrapolation_value=9.0,
        **coordinates("tf_crop_and_resize"),
    ),
    onnx(
        "Resize",
        PLANES,
        const([], "f4"),
        const([], "f4"),
        const([1, 2, 3, 7]),
        opset=11,
        **coordinates("tf_half_pixel_for_nn"),
    ),
    onnx("Resize", PLANES, const([1, 1, 0.6, 1.5]), opset=10),
    onnx("Upsample", PLANES, const([1, 1, 2, 1.5]), mode="linear", opset=9),
    onnx("Upsample", PLANES, scales=[1.0, 1.0, 3.0, 1.5], opset=7),
    onnx("Upsample", PLANES, height_scale=2.0, width_scale=1.0, opset=1).expect(lambda x: x.repeat(2, 2)),
    onnx("CenterCropPad", floats(5, 2, 3), np.array([6, 2]), axes=[-1, 0]),
    onnx("Crop", PLANES, border=[1, 2, 1, 0], opset=1).expect(lambda x: x[..., 2:, 1:-1]),
    onnx("Crop", PLANES, border=[1, 2, 0, 0], scale=[1, 3], opset=1).expect(lambda x: x[..., 2:3, 1:4]),
    onnx("ImageScaler", PLANES, scale=0.5, bias=[1.0, -1.0], opset=1).expect(
        lambda x: x / 2 + np.float32([[[1]], [[-1]]])
    ),
    onnx("Upsample", floats(1, 1, 2, 2), np.float32([1, 1, -2, 2]), opset=9).fails("scales must be positive"),
]
