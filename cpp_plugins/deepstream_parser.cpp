// Hands DeepStream's nvinfer the faces that a graph from `trtface export --for deepstream` outputs.
//
//   g++ -O2 -shared -fPIC deepstream_parser.cpp -o libtrtface_parser.so
//       -I/opt/nvidia/deepstream/deepstream/sources/includes -I/usr/local/cuda/include

#include <cstring>

#include "nvdsinfer_custom_impl.h"

namespace {

template <typename Value>
const Value* output(const std::vector<NvDsInferLayerInfo>& layers, const char* name) {
  for (const NvDsInferLayerInfo& layer : layers) {
    if (std::strcmp(layer.layerName, name) == 0) return static_cast<const Value*>(layer.buffer);
  }
  return nullptr;
}

}  // namespace

// nvinfer calls this for each frame of a batch, and maps the boxes from the network's input back to the frame.
extern "C" bool NvDsInferParseTrtface(const std::vector<NvDsInferLayerInfo>& layers, const NvDsInferNetworkInfo&,
                                      const NvDsInferParseDetectionParams& settings,
                                      std::vector<NvDsInferObjectDetectionInfo>& faces) {
  const float *boxes = output<float>(layers, "boxes"), *scores = output<float>(layers, "scores");
  const int* count = output<int>(layers, "counts");
  if (!boxes || !scores || !count) return false;
  for (int i = 0; i < *count && scores[i] >= settings.perClassPreclusterThreshold[0]; ++i) {
    const float* box = boxes + 4 * i;
    NvDsInferObjectDetectionInfo face{};
    face.left = box[0], face.top = box[1], face.width = box[2] - box[0], face.height = box[3] - box[1];
    face.detectionConfidence = scores[i];
    faces.push_back(face);
  }
  return true;
}

CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE(NvDsInferParseTrtface);
