"""The files for Triton and DeepStream. Neither server runs here."""

import configparser
import importlib.util
import os
import subprocess
from pathlib import Path

import onnx
from google.protobuf import text_format

from tests.support import ROOT, lacking

CALLER = """
#include <cstdio>
#include "deepstream_parser.cpp"
int main() {
  float boxes[] = {1, 2, 11, 22, 30, 40, 35, 46, 7, 7, 9, 9}, scores[] = {0.9, 0.6, 0.55};
  int count = 2;
  std::vector<NvDsInferLayerInfo> layers(3);
  layers[0].layerName = "counts", layers[1].layerName = "scores", layers[2].layerName = "boxes";
  layers[0].buffer = &count, layers[1].buffer = scores, layers[2].buffer = boxes;
  for (float threshold : {0.5, 0.7}) {
    NvDsInferParseDetectionParams settings;
    settings.perClassPreclusterThreshold = {threshold};
    std::vector<NvDsInferObjectDetectionInfo> faces;
    if (!NvDsInferParseTrtface(layers, {}, settings, faces)) return 1;
    for (auto& f : faces) {
      printf("%u %g %g %g %g %g; ", f.classId, f.left, f.top, f.width, f.height, f.detectionConfidence);
    }
  }
}
"""


def triton_schema():
    """Triton's own, from its client package. Importing the package itself would need gRPC."""
    if not (path := ROOT / ".venv/triton/tritonclient/grpc/model_config_pb2.py").exists():
        lacking("Triton's client, which ./run-tests installs")
    spec = importlib.util.spec_from_file_location("model_config_pb2", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_triton_configuration_fits_its_schema_and_the_graph(cli, tmp_path):
    schema, repository = triton_schema(), tmp_path / "models"
    (repository / "another").mkdir(parents=True)
    command = ("export", "--for", "triton", "--size", "320x240", "--max-faces", 50, "-o", repository)
    assert cli(*command).status == 0
    config = text_format.Parse((repository / "trtface/config.pbtxt").read_text(), schema.ModelConfig())
    graph = onnx.load(repository / config.name / "1/model.onnx").graph
    described = {each.name: (each.data_type, list(each.dims)) for each in (*config.input, *config.output)}
    assert list(described) == [each.name for each in (*graph.input, *graph.output)]
    assert described["images"] == (schema.TYPE_UINT8, [1, 240, 320, 3])
    assert described["boxes"] == (schema.TYPE_FP32, [1, 50, 4])
    assert described["counts"] == (schema.TYPE_INT32, [1])
    assert (repository / "another").is_dir()
    assert "your own changes" in cli(*command).err


def test_the_deepstream_folder_and_its_parser(cli, tmp_path):
    """TRTFACE_DEEPSTREAM_HEADERS, a list of folders, takes the place of the stand-in header."""
    folder = tmp_path / "out"
    assert cli("export", "--for", "deepstream", "--batch", 2, "-o", folder).status == 0
    (config := configparser.ConfigParser()).read(folder / "config_infer.txt")
    settings = config["property"]
    image = onnx.load(folder / settings["onnx-file"]).graph.input[0].type.tensor_type
    assert (image.elem_type, [axis.dim_value for axis in image.shape.dim]) == (onnx.TensorProto.FLOAT, [2, 3, 480, 640])
    assert (settings["batch-size"], settings["network-mode"]) == ("2", "2")
    assert (folder / settings["labelfile-path"]).read_text() == "face\n"
    assert settings["parse-bbox-func-name"] in CALLER

    (folder / "caller.cpp").write_text(CALLER)
    headers = os.environ.get("TRTFACE_DEEPSTREAM_HEADERS", str(Path(__file__).with_name("deepstream")))
    includes = [f"-I{each}" for each in headers.split(os.pathsep)]
    subprocess.run(["g++", "-std=c++17", *includes, "caller.cpp", "-o", "caller"], cwd=folder, check=True)
    printed = subprocess.run(folder / "caller", capture_output=True, text=True, check=True).stdout
    assert printed == "0 1 2 10 20 0.9; 0 30 40 5 6 0.6; 0 1 2 10 20 0.9; "
