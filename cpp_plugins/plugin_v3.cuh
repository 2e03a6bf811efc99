// The plugin for TensorRT 10 and 11.

namespace trtface {

class Plugin final : public IPluginV3, public IPluginV3OneCore, public IPluginV3OneBuild, public IPluginV3OneRuntime {
 public:
  explicit Plugin(const Settings& settings) : settings_(settings), fields_(fields_of(settings_)) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return static_cast<IPluginV3OneCore*>(this);
  }
  IPluginV3* clone() noexcept override { return new (std::nothrow) Plugin(settings_); }

  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }

  int32_t getNbOutputs() const noexcept override { return output_count(settings_); }
  int32_t getOutputDataTypes(DataType* types, int32_t outputs, const DataType*, int32_t) const noexcept override {
    for (int i = 0; i < outputs; ++i) types[i] = output_type(i);
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* maps, int32_t, const DimsExprs*, int32_t, DimsExprs* shapes,
                          int32_t outputs, IExprBuilder& builder) noexcept override {
    for (int i = 0; i < outputs; ++i) shapes[i] = output_shape(settings_, i, maps[0], builder);
    return 0;
  }
  bool supportsFormatCombination(int32_t position, const DynamicPluginTensorDesc* tensors, int32_t inputs,
                                 int32_t) noexcept override {
    return supports(tensors[position].desc, position, inputs);
  }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return 0;
  }
  size_t getWorkspaceSize(const DynamicPluginTensorDesc* maps, int32_t inputs, const DynamicPluginTensorDesc*,
                          int32_t) const noexcept override {
    return workspace_bytes(settings_, inputs, [maps](int i) { return maps[i].max; });
  }

  int32_t onShapeChange(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) noexcept override {
    return 0;
  }
  int32_t enqueue(const PluginTensorDesc* shapes, const PluginTensorDesc*, const void* const* maps,
                  void* const* outputs, void* workspace, cudaStream_t stream) noexcept override {
    return trtface::enqueue(settings_, shapes, maps, outputs, workspace, stream);
  }
  IPluginV3* attachToContext(IPluginResourceContext*) noexcept override { return clone(); }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &collection_; }

 private:
  Settings settings_;
  Fields fields_;
  PluginFieldCollection collection_{static_cast<int32_t>(fields_.size()), fields_.data()};
};

class Creator final : public IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const PluginFieldCollection* getFieldNames() noexcept override { return field_names(); }

  IPluginV3* createPlugin(const char*, const PluginFieldCollection* fields, TensorRTPhase) noexcept override {
    Settings settings{};
    return read_settings(fields, settings) ? new (std::nothrow) Plugin(settings) : nullptr;
  }
};

}  // namespace trtface

extern "C" nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
  static trtface::Creator creator;
  static nvinfer1::IPluginCreatorInterface* const creators[] = {&creator};
  count = 1;
  return creators;
}
