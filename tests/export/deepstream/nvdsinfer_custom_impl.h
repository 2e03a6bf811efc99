// A stand-in for DeepStream's header, with only the members that our parser uses.

#include <vector>

struct NvDsInferLayerInfo {
  const char* layerName;
  void* buffer;
};
struct NvDsInferNetworkInfo {};
struct NvDsInferParseDetectionParams {
  std::vector<float> perClassPreclusterThreshold;
};
struct NvDsInferObjectDetectionInfo {
  unsigned classId;
  float left, top, width, height, detectionConfidence;
};

#define CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE(function) static_assert(true)
