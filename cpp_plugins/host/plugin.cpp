// plugin.cu, unchanged, on a CPU, with the calls that TensorRT makes over a plugin's life. For tests only.
//
//   g++ -std=c++17 -shared -fPIC -I . -isystem TENSORRT_INCLUDE plugin.cpp -o plugin.so
//
// Each object is destroyed as soon as its successor exists, so one that leans on its predecessor gives wrong answers.

#include <cuda_runtime_api.h>

#include <deque>
#include <string>

#include "../plugin.cu"

#define REQUIRE(condition) \
  if (!(condition)) throw #condition

namespace host {

using namespace nvinfer1;
using Extent = std::decay_t<decltype(Dims{}.d[0])>;

// Every dimension is a constant here.
struct Dimension : IDimensionExpr, apiv::VDimensionExpr {
  explicit Dimension(Extent value) : value(value) { mImpl = this; }
  bool isConstant() const override { return true; }
  Extent getConstantValue() const override { return value; }
  bool isSizeTensor() const { return false; }  // overrides from TensorRT 10 on
  Extent value;
};

struct ExprBuilder : IExprBuilder, apiv::VExprBuilder {
  ExprBuilder() { mImpl = this; }
  const IDimensionExpr* constant(Extent value) override { return &made.emplace_back(value); }
  const IDimensionExpr* operation(DimensionOperation, const IDimensionExpr&, const IDimensionExpr&) override {
    return nullptr;
  }
  const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&, const IDimensionExpr&) { return nullptr; }
  std::deque<Dimension> made;
};

// The inputs, and then the outputs.
using Tensors = std::vector<PluginTensorDesc>;

std::vector<DynamicPluginTensorDesc> dynamic(const Tensors& tensors) {
  std::vector<DynamicPluginTensorDesc> described(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    described[i].desc = tensors[i], described[i].min = described[i].max = tensors[i].dims;
    described[i].desc.dims.d[0] = -1;  // at build time only the bounds are known
  }
  return described;
}

#if NV_TENSORRT_MAJOR == 8

using Plugin = IPluginV2DynamicExt;
using Creator = IPluginCreator;

Creator* creator(int32_t& count) { return getPluginCreators(count)[0]; }
Plugin* create(Creator* maker, const PluginFieldCollection& fields) {
  return static_cast<Plugin*>(maker->createPlugin("layer", &fields));
}
void destroy(Plugin* plugin) { plugin->destroy(); }
int output_count(Plugin* plugin) { return plugin->getNbOutputs(); }

void infer(Plugin* plugin, DimsExprs* shapes, DataType* types, int inputs, int outputs, ExprBuilder& builder) {
  for (int i = 0; i < outputs; ++i) {
    types[inputs + i] = plugin->getOutputDataType(i, types, inputs);
    shapes[inputs + i] = plugin->getOutputDimensions(i, shapes, inputs, builder);
  }
}

bool supports(Plugin* plugin, int position, const Tensors& tensors, int inputs) {
  return plugin->supportsFormatCombination(position, tensors.data(), inputs, tensors.size() - inputs);
}

size_t configure(Plugin* plugin, const Tensors& largest, int inputs) {
  const auto bounds = dynamic(largest);
  plugin->configurePlugin(&bounds[0], inputs, &bounds[inputs], largest.size() - inputs);
  return plugin->getWorkspaceSize(&largest[0], inputs, &largest[inputs], largest.size() - inputs);
}

Plugin* store_and_restore(Creator* maker, Plugin* plugin) {
  std::string plan(plugin->getSerializationSize() + 1, '!');
  plugin->serialize(plan.data());
  REQUIRE(plan.back() == '!');
  REQUIRE(std::string(plugin->getPluginType()) == maker->getPluginName());
  REQUIRE(std::string(plugin->getPluginVersion()) == maker->getPluginVersion());
  destroy(plugin);
  REQUIRE(!maker->deserializePlugin("layer", plan.data(), plan.size() - 2));
  return static_cast<Plugin*>(maker->deserializePlugin("layer", plan.data(), plan.size() - 1));
}

Plugin* attach(Plugin* plugin) {
  Plugin* own = plugin->clone();
  REQUIRE(own && own->initialize() == 0);
  own->attachToContext(nullptr, nullptr, nullptr);
  return own;
}

Plugin* runtime(Plugin* plugin, const Tensors&, int) { return plugin; }

#else

using Plugin = IPluginV3;
using Creator = IPluginCreatorV3One;

template <typename Capability>
Capability* as(Plugin* plugin, PluginCapabilityType type) {
  auto* capability = dynamic_cast<Capability*>(plugin->getCapabilityInterface(type));
  // TensorRT casts without looking, so it must be this very base.
  REQUIRE(capability && capability == plugin->getCapabilityInterface(type));
  return capability;
}
auto* build(Plugin* plugin) { return as<IPluginV3OneBuild>(plugin, PluginCapabilityType::kBUILD); }
auto* run(Plugin* plugin) { return as<IPluginV3OneRuntime>(plugin, PluginCapabilityType::kRUNTIME); }

Creator* creator(int32_t& count) { return static_cast<Creator*>(getCreators(count)[0]); }
Plugin* create(Creator* maker, const PluginFieldCollection& fields) {
  return maker->createPlugin("layer", &fields, TensorRTPhase::kBUILD);
}
void destroy(Plugin* plugin) { delete plugin; }
int output_count(Plugin* plugin) { return build(plugin)->getNbOutputs(); }

void infer(Plugin* plugin, DimsExprs* shapes, DataType* types, int inputs, int outputs, ExprBuilder& builder) {
  REQUIRE(build(plugin)->getOutputDataTypes(types + inputs, outputs, types, inputs) == 0);
  REQUIRE(build(plugin)->getOutputShapes(shapes, inputs, nullptr, 0, shapes + inputs, outputs, builder) == 0);
}

bool supports(Plugin* plugin, int position, const Tensors& tensors, int inputs) {
  return build(plugin)->supportsFormatCombination(position, dynamic(tensors).data(), inputs, tensors.size() - inputs);
}

size_t configure(Plugin* plugin, const Tensors& largest, int inputs) {
  const auto bounds = dynamic(largest);
  REQUIRE(build(plugin)->configurePlugin(&bounds[0], inputs, &bounds[inputs], largest.size() - inputs) == 0);
  return build(plugin)->getWorkspaceSize(&bounds[0], inputs, &bounds[inputs], largest.size() - inputs);
}

Plugin* store_and_restore(Creator* maker, Plugin* plugin) {
  const auto* core = as<IPluginV3OneCore>(plugin, PluginCapabilityType::kCORE);
  REQUIRE(std::string(core->getPluginName()) == maker->getPluginName());
  REQUIRE(std::string(core->getPluginVersion()) == maker->getPluginVersion());
  const PluginFieldCollection* given = run(plugin)->getFieldsToSerialize();
  std::vector<PluginField> fields(given->fields, given->fields + given->nbFields);
  std::deque<std::string> plan;
  for (PluginField& field : fields) {
    REQUIRE(field.type == PluginFieldType::kINT32 || field.type == PluginFieldType::kFLOAT32);
    field.data = plan.emplace_back(static_cast<const char*>(field.data), 4 * field.length).data();
  }
  destroy(plugin);
  const PluginFieldCollection stored{static_cast<int32_t>(fields.size()), fields.data()};
  return maker->createPlugin("layer", &stored, TensorRTPhase::kRUNTIME);
}

Plugin* attach(Plugin* plugin) { return run(plugin)->attachToContext(nullptr); }

IPluginV3OneRuntime* runtime(Plugin* plugin, const Tensors& tensors, int inputs) {
  REQUIRE(run(plugin)->onShapeChange(&tensors[0], inputs, &tensors[inputs], tensors.size() - inputs) == 0);
  return run(plugin);
}

#endif

Plugin* succeed(Plugin* old, Plugin* successor) {
  REQUIRE(successor && successor != old);
  destroy(old);
  return successor;
}

// From four sides for each input, all of the plugin's tensors.
Tensors describe(Plugin* plugin, const int* sides, int inputs) {
  const int count = inputs + output_count(plugin);
  ExprBuilder builder;
  std::vector<DimsExprs> shapes(count);
  std::vector<DataType> types(count, DataType::kFLOAT);
  for (int i = 0; i < 4 * inputs; ++i) shapes[i / 4].nbDims = 4, shapes[i / 4].d[i % 4] = builder.constant(sides[i]);
  infer(plugin, shapes.data(), types.data(), inputs, count - inputs, builder);
  Tensors tensors(count);
  for (int i = 0; i < count; ++i) {
    tensors[i].type = types[i], tensors[i].format = TensorFormat::kLINEAR, tensors[i].dims.nbDims = shapes[i].nbDims;
    for (int axis = 0; axis < shapes[i].nbDims; ++axis) tensors[i].dims.d[axis] = shapes[i].d[axis]->getConstantValue();
  }
  return tensors;
}

void negotiate(Plugin* plugin, const Tensors& tensors, int inputs) {
  for (size_t position = 0; position < tensors.size(); ++position) {
    Tensors half = tensors, packed = tensors;
    half[position].type = DataType::kHALF, packed[position].format = TensorFormat::kCHW32;
    REQUIRE(supports(plugin, position, tensors, inputs));
    REQUIRE(!supports(plugin, position, half, inputs) && !supports(plugin, position, packed, inputs));
  }
}

}  // namespace host

// Gives memory for the workspace (as bytes), and then for each output.
using Allocate = void* (*)(nvinfer1::DataType type, int axes, const int* sides);

// Builds for inputs of the `largest` sides and runs on `maps`. Gives the condition that failed, or null.
extern "C" const char* live(const char* name, const char* version, const nvinfer1::PluginField* fields, int field_count,
                            int inputs, const int* largest, const int* sides, const void* const* maps,
                            Allocate allocate) try {
  using namespace host;
  int32_t creators = 0;
  Creator* maker = creator(creators);
  REQUIRE(creators == 1);
  REQUIRE(std::string(name) == maker->getPluginName() && std::string(version) == maker->getPluginVersion());
  std::vector<PluginField> passed;  // the parser passes only the attributes that the creator names
  for (int i = 0; i < maker->getFieldNames()->nbFields; ++i) {
    const std::string wanted = maker->getFieldNames()->fields[i].name;
    std::copy_if(fields, fields + field_count, std::back_inserter(passed), [&](auto& it) { return wanted == it.name; });
  }
  Plugin* plugin = create(maker, {static_cast<int32_t>(passed.size()), passed.data()});
  REQUIRE(plugin != nullptr);

  plugin = succeed(plugin, plugin->clone());
  const Tensors bounds = describe(plugin, largest, inputs), tensors = describe(plugin, sides, inputs);
  negotiate(plugin, bounds, inputs);
  const int workspace_bytes = configure(plugin, bounds, inputs);
  plugin = store_and_restore(maker, plugin);
  REQUIRE(plugin != nullptr);
  plugin = succeed(plugin, attach(plugin));

  void* workspace = allocate(DataType::kUINT8, 1, &workspace_bytes);
  std::vector<void*> outputs;
  for (size_t i = inputs; i < tensors.size(); ++i) {
    const std::vector<int> shape(tensors[i].dims.d, tensors[i].dims.d + tensors[i].dims.nbDims);
    outputs.push_back(allocate(tensors[i].type, shape.size(), shape.data()));
  }
  std::remove_pointer_t<cudaStream_t> graph;
  auto* runner = runtime(plugin, tensors, inputs);
  REQUIRE(runner->enqueue(&tensors[0], &tensors[inputs], maps, outputs.data(), workspace, nullptr) != 0);
  REQUIRE(runner->enqueue(&tensors[0], &tensors[inputs], maps, outputs.data(), workspace, &graph) == 0);
  for (int launch = 0; launch < 2; ++launch) {
    std::memset(workspace, 0xff, workspace_bytes);  // other layers use it between two launches
    for (auto& step : graph) REQUIRE(step());
  }
  destroy(plugin);
  return nullptr;
} catch (const char* condition) {
  return condition;
}
