// The post-processing kernels as a TensorRT plugin, so that a plan outputs final boxes.
//
// Load it with IPluginRegistry::loadLibrary, or trtexec --dynamicPlugins. It needs only TensorRT's headers.

#include <new>

#include "plugin_core.cuh"

#if defined(TRTFACE_TENSORRT_MAJOR) && TRTFACE_TENSORRT_MAJOR != NV_TENSORRT_MAJOR
#error "These headers belong to another major version than the TensorRT that is installed"
#endif

#if NV_TENSORRT_MAJOR == 8
#include "plugin_v2.cuh"
#else
#include "plugin_v3.cuh"
#endif

extern "C" void setLoggerFinder(nvinfer1::ILoggerFinder*) {}
