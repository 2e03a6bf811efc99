// The plugin for TensorRT 8.6.

#pragma nv_diag_suppress 997  // TensorRT hides these overloads of its base classes itself
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // 8.6 deprecates a type that it still requires

namespace trtface {

class Plugin final : public IPluginV2DynamicExt {
 public:
  explicit Plugin(const Settings& settings) : settings_(settings) {}

  IPluginV2DynamicExt* clone() const noexcept override { return new (std::nothrow) Plugin(settings_); }
  int32_t initialize() noexcept override { return 0; }
  void terminate() noexcept override {}
  void destroy() noexcept override { delete this; }

  const char* getPluginType() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  void setPluginNamespace(const char*) noexcept override {}

  int32_t getNbOutputs() const noexcept override { return output_count(settings_); }
  DataType getOutputDataType(int32_t index, const DataType*, int32_t) const noexcept override {
    return output_type(index);
  }
  DimsExprs getOutputDimensions(int32_t index, const DimsExprs* maps, int32_t, IExprBuilder& builder) noexcept override {
    return output_shape(settings_, index, maps[0], builder);
  }
  bool supportsFormatCombination(int32_t position, const PluginTensorDesc* tensors, int32_t inputs,
                                 int32_t) noexcept override {
    return supports(tensors[position], position, inputs);
  }
  void configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                       int32_t) noexcept override {}
  size_t getWorkspaceSize(const PluginTensorDesc* maps, int32_t inputs, const PluginTensorDesc*,
                          int32_t) const noexcept override {
    return workspace_bytes(settings_, inputs, [maps](int i) { return maps[i].dims; });
  }

  int32_t enqueue(const PluginTensorDesc* shapes, const PluginTensorDesc*, const void* const* maps,
                  void* const* outputs, void* workspace, cudaStream_t stream) noexcept override {
    return trtface::enqueue(settings_, shapes, maps, outputs, workspace, stream);
  }
  size_t getSerializationSize() const noexcept override { return sizeof settings_; }
  void serialize(void* buffer) const noexcept override { std::memcpy(buffer, &settings_, sizeof settings_); }

 private:
  Settings settings_;
};

class Creator final : public IPluginCreator {
 public:
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  void setPluginNamespace(const char*) noexcept override {}
  const PluginFieldCollection* getFieldNames() noexcept override { return field_names(); }

  IPluginV2* createPlugin(const char*, const PluginFieldCollection* fields) noexcept override {
    Settings settings{};
    return read_settings(fields, settings) ? new (std::nothrow) Plugin(settings) : nullptr;
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t length) noexcept override {
    Settings settings{};
    if (length != sizeof settings) return nullptr;
    std::memcpy(&settings, data, length);
    return new (std::nothrow) Plugin(settings);
  }
};

}  // namespace trtface

extern "C" nvinfer1::IPluginCreator* const* getPluginCreators(int32_t& count) {
  static trtface::Creator creator;
  static nvinfer1::IPluginCreator* const creators[] = {&creator};
  count = 1;
  return creators;
}
