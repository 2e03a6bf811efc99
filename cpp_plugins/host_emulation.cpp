// kernels.cu, unchanged, on a CPU. For tests only.
//
// Each CUDA thread is a fibre that runs to its next barrier. The order is shuffled at every barrier, so a
// missing one gives wrong answers here too. It cannot show a GPU's timing or memory ordering.
//
//   g++ -O2 -shared -fPIC host_emulation.cpp -o kernels.so

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

namespace host {

constexpr int kFinished = 0;
constexpr size_t kStackBytes = 32 << 10;

struct Fibre {
  ucontext_t context;
  int waiting_at_line;
};

ucontext_t scheduler;
Fibre* running;
std::function<void()> kernel;

void wait_at(int line) {
  if (!running) std::abort();  // a barrier in a kernel that was launched as having none
  running->waiting_at_line = line;
  swapcontext(&running->context, &scheduler);
}

template <typename To, typename From>
To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace host

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __syncthreads() host::wait_at(__LINE__)

struct alignas(16) float4 {
  float x, y, z, w;
};
struct Index {
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

using std::isfinite;
using std::min;
float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
unsigned __float_as_uint(float value) { return host::same_bits<unsigned>(value); }
float __uint_as_float(unsigned value) { return host::same_bits<float>(value); }
int __ffs(int value) { return __builtin_ffs(value); }
int atomicAdd(int* total, int value) { return (*total += value) - value; }
void atomicOr(unsigned* mask, unsigned value) { *mask |= value; }

#include "kernels.cu"

namespace host {

// False if the threads of a block do not all reach the same barriers, which is undefined on a GPU.
bool run_grid(unsigned columns, unsigned rows, unsigned threads, bool has_barriers) {
  static std::mt19937 random;
  static std::vector<char> stacks(kSelectThreads * kStackBytes);
  std::vector<Fibre> fibres(threads);
  std::vector<unsigned> order(threads), blocks(columns * rows);
  std::iota(order.begin(), order.end(), 0);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), random);
  blockDim = {threads, 1}, gridDim = {columns, rows};
  for (unsigned block : blocks) {
    blockIdx = {block % columns, block / columns};
    if (!has_barriers) {
      running = nullptr;
      for (unsigned i = threads; i-- > 0;) threadIdx = {i, 0}, kernel();
      continue;
    }
    for (unsigned i = 0; i < threads; ++i) {
      getcontext(&fibres[i].context);
      fibres[i].context.uc_stack = {&stacks[i * kStackBytes], 0, kStackBytes};
      makecontext(&fibres[i].context, [] { kernel(), wait_at(kFinished); }, 0);
    }
    do {
      std::shuffle(order.begin(), order.end(), random);
      for (unsigned i : order) {
        threadIdx = {i, 0};
        running = &fibres[i];
        swapcontext(&scheduler, &running->context);
      }
      for (const Fibre& fibre : fibres) {
        if (fibre.waiting_at_line != fibres[0].waiting_at_line) return false;
      }
    } while (fibres[0].waiting_at_line != kFinished);
  }
  return true;
}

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
