// As much of CUDA as our kernels and plugin use, on a CPU. For tests only. TensorRT's headers include this name.
//
// Each CUDA thread is a fibre that runs to its next barrier. The order is shuffled at every barrier, so a
// missing one gives wrong answers here too. It cannot show a GPU's timing or memory ordering.

#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

namespace host {

constexpr int kFinished = 0;
constexpr unsigned kMostThreads = 1024;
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
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

using std::isfinite;
using std::min;
float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
unsigned __float_as_uint(float value) { return host::same_bits<unsigned>(value); }
float __uint_as_float(unsigned value) { return host::same_bits<float>(value); }
template <typename T>
T __ldg(const T* address) {
  if (reinterpret_cast<size_t>(address) % sizeof(T)) std::abort();  // x86 would forgive it, and a GPU does not
  return *address;
}
int __ffs(int value) { return __builtin_ffs(value); }
int atomicAdd(int* total, int value) { return (*total += value) - value; }
void atomicOr(unsigned* mask, unsigned value) { *mask |= value; }

namespace host {

// False if the threads of a block do not all reach the same barriers, which is undefined on a GPU.
bool run_grid(unsigned columns, unsigned rows, unsigned threads, bool has_barriers) {
  static std::mt19937 random;
  static std::vector<char> stacks(kMostThreads * kStackBytes);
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

template <typename... Parameters, size_t... indices>
std::tuple<Parameters...> copy_arguments(void** addresses, std::index_sequence<indices...>) {
  return {*static_cast<Parameters*>(addresses[indices])...};
}

}  // namespace host

// Work happens only when the stream's owner runs it, as it would inside a CUDA graph. There is no default stream.
using cudaStream_t = std::vector<std::function<bool()>>*;
using cudaEvent_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidValue };

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  if (!stream) return cudaErrorInvalidValue;
  stream->push_back([=] { return std::memset(target, value, bytes) != nullptr; });
  return cudaSuccess;
}

template <typename... Parameters>
cudaError_t cudaLaunchKernel(void (*function)(Parameters...), dim3 grid, dim3 block, void** addresses, size_t,
                             cudaStream_t stream) {
  if (!stream || grid.x * grid.y == 0 || block.x > host::kMostThreads) return cudaErrorInvalidValue;
  const auto arguments = host::copy_arguments<Parameters...>(addresses, std::index_sequence_for<Parameters...>{});
  stream->push_back([=] {
    host::kernel = [&] { std::apply(function, arguments); };
    return host::run_grid(grid.x, grid.y, block.x, true);
  });
  return cudaSuccess;
}
