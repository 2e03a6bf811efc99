// kernels.cu, unchanged, on a CPU, for the stand-in driver to launch. For tests only.
//
//   g++ -std=c++17 -O2 -shared -fPIC kernels.cpp -o kernels.so

#include "cuda_runtime_api.h"

#include "../kernels.cu"

namespace host {

// Reads parameters from one buffer, each at its natural alignment, as the driver does.
template <typename... Parameters>
bool launch(void (*function)(Parameters...), const char* buffer, size_t size, const unsigned* shape,
            bool has_barriers) {
  size_t offset = 0;
  auto next = [&](auto value) {
    offset = (offset + alignof(decltype(value)) - 1) / alignof(decltype(value)) * alignof(decltype(value));
    if (offset + sizeof value <= size) std::memcpy(&value, buffer + offset, sizeof value);
    offset += sizeof value;
    return value;
  };
  const std::tuple<Parameters...> arguments{next(Parameters{})...};
  kernel = [&] { std::apply(function, arguments); };
  return offset == size && run_grid(shape[0], shape[1], shape[2], has_barriers);
}

}  // namespace host

// `shape` is the grid's columns and rows, then the threads of a block.
extern "C" bool launch_collect_candidates(const char* buffer, size_t size, const unsigned* shape) {
  return host::launch(collect_candidates, buffer, size, shape, false);
}

extern "C" bool launch_select_faces(const char* buffer, size_t size, const unsigned* shape) {
  return host::launch(select_faces, buffer, size, shape, true);
}

extern "C" bool launch_letterbox(const char* buffer, size_t size, const unsigned* shape) {
  return host::launch(letterbox, buffer, size, shape, false);
}

extern "C" bool launch_fetch(const char* buffer, size_t size, const unsigned* shape) {
  return host::launch(fetch, buffer, size, shape, false);
}
