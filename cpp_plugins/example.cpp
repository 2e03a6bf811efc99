// Prints the faces in a photo, with an engine folder from `trtface build-engine --plugin`.
//
//   g++ -std=c++17 example.cpp -o example -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lnvinfer -lcudart
//   ffmpeg -i photo.jpg photo.ppm && ./example engine photo.ppm
//
// The photo is a binary PPM no larger than the engine's input, so that the example needs no image library.

#include <NvInferRuntime.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) std::fprintf(stderr, "%s\n", otherwise), std::exit(1);
}

struct Logger : nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
};

// The engine takes BGR, with black to the right of the photo and below it.
void read_photo(const char* path, unsigned char* canvas, int canvas_width, int canvas_height) {
  std::ifstream file(path, std::ios::binary);
  std::string kind;
  int width = 0, height = 0, levels = 0;
  file >> kind >> width >> height >> levels;
  file.ignore();
  require(kind == "P6" && levels == 255, "The photo is not an 8-bit binary PPM.");
  require(width <= canvas_width && height <= canvas_height, "Shrink the photo to fit the engine's input.");
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int channel = 2; channel >= 0; --channel) canvas[3 * (y * canvas_width + x) + channel] = file.get();
    }
  }
  require(file.good(), "The photo is cut short.");
}

}  // namespace

int main(int count, char** arguments) {
  require(count == 3, "Usage: example ENGINE_FOLDER PHOTO.ppm");
  const std::string folder = arguments[1];
  Logger logger;
  std::unique_ptr<nvinfer1::IRuntime> runtime(nvinfer1::createInferRuntime(logger));
  require(runtime && runtime->getPluginRegistry().loadLibrary((folder + "/libtrtface_plugin.so").c_str()),
          "The plugin does not load. Build the engine on this device, with --plugin.");
  std::ifstream file(folder + "/model.plan", std::ios::binary);
  const std::vector<char> plan(std::istreambuf_iterator<char>(file), {});
  std::unique_ptr<nvinfer1::ICudaEngine> engine(runtime->deserializeCudaEngine(plan.data(), plan.size()));
  require(engine != nullptr, "The plan does not load. Build the engine on this device.");
  std::unique_ptr<nvinfer1::IExecutionContext> context(engine->createExecutionContext());
  nvinfer1::Dims input = engine->getTensorShape("images");
  input.d[0] = 1;
  require(context && context->setInputShape("images", input), "The engine does not start.");

  // Managed memory keeps the example short: the CPU and the GPU use the same pointers, in turn.
  std::map<std::string, void*> tensors;
  for (int i = 0; i < engine->getNbIOTensors(); ++i) {
    const char* name = engine->getIOTensorName(i);
    const nvinfer1::Dims shape = context->getTensorShape(name);
    size_t bytes = engine->getTensorDataType(name) == nvinfer1::DataType::kUINT8 ? 1 : 4;
    for (int axis = 0; axis < shape.nbDims; ++axis) bytes *= shape.d[axis];
    require(cudaMallocManaged(&tensors[name], bytes) == cudaSuccess, "The GPU is out of memory.");
    std::fill_n(static_cast<char*>(tensors[name]), bytes, 0);
    require(context->setTensorAddress(name, tensors[name]), "The engine does not take its buffers.");
  }
  read_photo(arguments[2], static_cast<unsigned char*>(tensors["images"]), input.d[2], input.d[1]);
  require(context->enqueueV3(cudaStreamPerThread) && cudaDeviceSynchronize() == cudaSuccess, "The engine failed.");

  const float *boxes = static_cast<float*>(tensors["boxes"]), *scores = static_cast<float*>(tensors["scores"]);
  for (int i = 0; i < *static_cast<int*>(tensors["counts"]); ++i) {
    const float* box = boxes + 4 * i;
    std::printf("%.1f %.1f %.1f %.1f %.3f\n", box[0], box[1], box[2], box[3], scores[i]);
  }
}
