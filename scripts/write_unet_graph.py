"""Write the ONNX graph of the U-Net in model files of format 2. Each layer's matrix is an external initializer."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ddcrp_proposals_ros.core.learned.handcrafted.extraction.pixel_network import GRAPH_PATH, LAYERS, run_layers

OPSET, IR_VERSION = 13, 7  # old enough for every supported ONNX Runtime


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add_node(self, operator: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_constant(self, values: list[int], dtype: type = np.int64) -> str:
        return self.add_node("Constant", value=numpy_helper.from_array(np.array(values, dtype)))

    def add_convolution(self, name: str, image: str) -> str:
        input_channels, output_channels, size, stride, has_relu = LAYERS[name]
        bias = self.add_node("Gather", name, self.add_constant([0]))
        rows = self.add_node("Slice", name, self.add_constant([1]), self.add_constant([2**31]))
        weights = self.add_node("Reshape", rows, self.add_constant([size, size, input_channels, output_channels]))
        image = self.add_node(
            "Conv",
            image,
            self.add_node("Transpose", weights, perm=[3, 2, 0, 1]),
            self.add_node("Squeeze", bias),
            strides=[stride] * 2,
            pads=[size // 2] * 4,
        )
        return self.add_node("Relu", image) if has_relu else image

    def add_skip_connection(self, fine: str, coarse: str) -> str:
        upsampled = self.add_node("Resize", coarse, "", self.add_constant([1, 1, 2, 2], np.float32), mode="nearest")
        return self.add_node("Add", fine, upsampled)


def declare_external_tensor(name: str, shape: tuple[int, int]) -> TensorProto:
    """The location is never read, because `create_session` supplies the values."""
    tensor = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="model_file")
    return tensor


def build_model() -> onnx.ModelProto:
    builder = GraphBuilder()
    image = builder.add_node("Transpose", "image", perm=[0, 3, 1, 2])
    embeddings, cells = run_layers(image, builder.add_convolution, builder.add_skip_connection)
    builder.add_node("Transpose", embeddings, output="embedding_grid", perm=[0, 2, 3, 1])
    builder.add_node("DepthToSpace", cells, output="boundary_logits", blocksize=2)
    outputs = {"boundary_logits": [1, 1, None, None], "embedding_grid": [1, None, None, None]}
    graph = helper.make_graph(
        builder.nodes,
        "unet",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, "height", "width", 3])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in outputs.items()],
        [declare_external_tensor(name, layer.matrix_shape) for name, layer in LAYERS.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


if __name__ == "__main__":
    GRAPH_PATH.write_bytes(build_model().SerializeToString())
