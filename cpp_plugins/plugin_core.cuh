// What the plugin does, apart from the two interfaces through which TensorRT asks for it.
//
// Inputs: the model's output maps, float32 (batch, channels, rows, columns), one for each level.
// Outputs: boxes float32 (batch, max_faces, 4), scores float32 (batch, max_faces), counts int32 (batch), and if the
// model has them, landmarks float32 (batch, max_faces, 5, 2).

#include <NvInferRuntime.h>

#include <array>
#include <cstring>
#include <type_traits>

#include "postprocess.cu"

namespace trtface {

using namespace nvinfer1;

constexpr const char* kName = "TrtfacePostprocess";
constexpr const char* kVersion = "2";
enum Output { kBoxes, kScores, kCounts, kPoints };
constexpr int kCollectThreads = 256;

// The ONNX node's attributes; see trtface/graph/plugin.py. A level that is not in use is all zeros.
struct Settings {
  int levels[kMaxLevels][4];  // stride, anchor size, backgrounds, split
  float min_logit, iou, margin;
  int max_candidates, max_faces, decoding;
};

using Fields = std::array<PluginField, 7>;

inline Fields fields_of(const Settings& settings) {
  return {{{"levels", settings.levels, PluginFieldType::kINT32, 4 * kMaxLevels},
           {"min_logit", &settings.min_logit, PluginFieldType::kFLOAT32, 1},
           {"iou", &settings.iou, PluginFieldType::kFLOAT32, 1},
           {"margin", &settings.margin, PluginFieldType::kFLOAT32, 1},
           {"max_candidates", &settings.max_candidates, PluginFieldType::kINT32, 1},
           {"max_faces", &settings.max_faces, PluginFieldType::kINT32, 1},
           {"decoding", &settings.decoding, PluginFieldType::kINT32, 1}}};
}

// False unless every field is there, with its type and length.
inline bool read_settings(const PluginFieldCollection* given, Settings& settings) {
  for (const PluginField& wanted : fields_of(settings)) {
    const PluginField* field = given->fields;
    const PluginField* end = field + given->nbFields;
    while (field != end && std::strcmp(field->name, wanted.name) != 0) ++field;
    if (field == end || !field->data || field->type != wanted.type || field->length != wanted.length) return false;
    std::memcpy(const_cast<void*>(wanted.data), field->data, 4 * wanted.length);
  }
  return settings.max_faces > 0;
}

inline const PluginFieldCollection* field_names() {
  static const Settings none{};
  static const Fields fields = fields_of(none);
  static const PluginFieldCollection names{static_cast<int32_t>(fields.size()), fields.data()};
  return &names;
}

inline int output_count(const Settings& settings) { return settings.decoding & kHasLandmarks ? 4 : 3; }

inline DataType output_type(int index) { return index == kCounts ? DataType::kINT32 : DataType::kFLOAT; }

inline bool supports(const PluginTensorDesc& tensor, int position, int inputs) {
  return inputs <= kMaxLevels && tensor.format == TensorFormat::kLINEAR &&
         tensor.type == output_type(position - inputs);
}

inline DimsExprs output_shape(const Settings& settings, int index, const DimsExprs& map, IExprBuilder& builder) {
  DimsExprs shape{};
  shape.nbDims = index == kPoints ? 4 : 3 - index;
  shape.d[0] = map.d[0];
  shape.d[1] = builder.constant(settings.max_faces);
  shape.d[2] = builder.constant(index == kPoints ? kLandmarks : 4);
  shape.d[3] = builder.constant(2);
  return shape;
}

inline Level level_of(const Settings& settings, int index, const Dims& map, const void* data) {
  const int* level = settings.levels[index];
  const int rows = static_cast<int>(map.d[2]), columns = static_cast<int>(map.d[3]);
  return {static_cast<const float*>(data), rows, columns, level[0], level[1], level[2], level[3]};
}

inline int anchors_of(const Level& level) { return level.rows * level.columns * level.split * level.split; }

// A key for each anchor, then a counter for each image.
template <typename ShapeOf>
size_t workspace_bytes(const Settings& settings, int inputs, ShapeOf shape_of) {
  size_t anchors = 0;
  for (int i = 0; i < inputs; ++i) anchors += anchors_of(level_of(settings, i, shape_of(i), nullptr));
  return shape_of(0).d[0] * (anchors * sizeof(Key) + sizeof(int));
}

// Unlike <<<>>>, this returns its own error and not an earlier one, and it is plain C++, so tests can run it on a CPU.
template <typename... Parameters>
bool launch(void (*kernel)(Parameters...), dim3 grid, unsigned threads, cudaStream_t stream,
            std::decay_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  return cudaLaunchKernel(kernel, grid, dim3(threads), addresses, 0, stream) == cudaSuccess;
}

inline int32_t enqueue(const Settings& settings, const PluginTensorDesc* shapes, const void* const* maps,
                       void* const* outputs, void* workspace, cudaStream_t stream) {
  Levels levels{};
  levels.decoding = settings.decoding;
  for (int i = 0; i < kMaxLevels && settings.levels[i][0] != 0; ++i) {
    levels.level[i] = level_of(settings, i, shapes[i].dims, maps[i]);
    levels.anchors += anchors_of(levels.level[i]);
  }
  const unsigned batch = static_cast<unsigned>(shapes[0].dims.d[0]);
  Key* keys = static_cast<Key*>(workspace);
  int* key_counts = reinterpret_cast<int*>(keys + static_cast<size_t>(batch) * levels.anchors);
  // Other layers use the workspace between two calls.
  if (cudaMemsetAsync(key_counts, 0, batch * sizeof(int), stream) != cudaSuccess) return 1;
  const dim3 grid((levels.anchors + kCollectThreads - 1) / kCollectThreads, batch);
  if (!launch(collect_candidates, grid, kCollectThreads, stream, levels, settings.min_logit, keys, key_counts)) return 1;
  return !launch(select_faces, dim3(batch), kSelectThreads, stream, levels, keys, key_counts, settings.iou,
                 settings.margin, settings.max_candidates, settings.max_faces, static_cast<float4*>(outputs[kBoxes]),
                 static_cast<float*>(outputs[kScores]), static_cast<int*>(outputs[kCounts]),
                 settings.decoding & kHasLandmarks ? static_cast<float*>(outputs[kPoints]) : nullptr);
}

}  // namespace trtface
