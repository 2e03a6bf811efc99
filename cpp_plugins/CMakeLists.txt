# The plugin alone, for C++ projects. `build-engine --plugin` compiles its own copy.
#   cmake -S cpp_plugins -B build -DCMAKE_CUDA_ARCHITECTURES=87 && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(trtface_plugin LANGUAGES CXX CUDA)

find_path(TENSORRT_INCLUDE NvInferRuntime.h HINTS ENV TENSORRT_INCLUDE REQUIRED)

add_library(trtface_plugin SHARED plugin.cu)
target_compile_features(trtface_plugin PRIVATE cuda_std_17)
target_include_directories(trtface_plugin SYSTEM PRIVATE ${TENSORRT_INCLUDE})
install(TARGETS trtface_plugin)
