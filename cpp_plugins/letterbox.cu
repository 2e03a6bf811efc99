// From a camera's frame to the network's input: colour conversion, resizing and padding.
//
//   fetch      on a Jetson, moves the frame out of mapped memory, which the GPU does not cache
//   letterbox  makes the canvas from the cached copy
//
// It follows trtface/geometry/passes.py, and so OpenCV, to within a level of rounding.
// trtface/backends/gpu/letterbox.py is the launcher.

enum Layout { kBgr, kBgrx, kGrey, kNv12 };

// Read from memory and not passed as parameters, so that one CUDA graph serves frames at any address.
struct Resize {
  const unsigned char* source;
  unsigned char* target;  // packed BGR
  int pitch, layout, width, height;
  int scaled_width, scaled_height;  // the whole source is resized to this,
  int target_width, target_height;  // and this much of it is written, with black beyond its edges,
  int left, top, mirrored;          // from here on
};

namespace {

constexpr int kGroup = 4;  // pixels that a thread makes: in BGR, three whole words

struct Colour {
  float b, g, r;
};

__device__ float to_level(float value) { return fminf(fmaxf(rintf(value), 0.0f), 255.0f); }

__device__ bool is_word_aligned(const void* address) { return reinterpret_cast<size_t>(address) % 4 == 0; }

__device__ const unsigned char* row_of(const Resize& job, int y) {
  return job.source + static_cast<long long>(y) * job.pitch;
}

__device__ float load(const unsigned char* address) { return __ldg(address); }

__device__ Colour read_pixel(const Resize& job, int x, int y) {
  const unsigned char* row = row_of(job, y);
  if (job.layout == kGrey) return {load(row + x), load(row + x), load(row + x)};
  if (job.layout == kNv12) {  // BT.601, video range
    const unsigned char* chroma = row_of(job, job.height + y / 2) + (x & ~1);
    const float luma = 1.164f * fmaxf(load(row + x) - 16.0f, 0.0f);
    const float u = load(chroma) - 128.0f, v = load(chroma + 1) - 128.0f;
    return {to_level(luma + 2.018f * u), to_level(luma - 0.391f * u - 0.813f * v), to_level(luma + 1.596f * v)};
  }
  const unsigned char* pixel = row + x * (job.layout == kBgrx ? 4 : 3);
  return {load(pixel), load(pixel + 1), load(pixel + 2)};
}

__device__ Colour mix(Colour a, Colour b, float share) {
  return {a.b + share * (b.b - a.b), a.g + share * (b.g - a.g), a.r + share * (b.r - a.r)};
}

// Where a scaled pixel's centre lies in the source.
__device__ float source_position(int index, int side, int scaled_side) {
  return fminf(fmaxf((index + 0.5f) * (static_cast<float>(side) / scaled_side) - 0.5f, 0.0f), side - 1.0f);
}

__device__ Colour sample(const Resize& job, int x, int y) {
  if (job.width == job.scaled_width && job.height == job.scaled_height) return read_pixel(job, x, y);
  const float across = source_position(x, job.width, job.scaled_width);
  const float down = source_position(y, job.height, job.scaled_height);
  const int left = static_cast<int>(across), right = min(left + 1, job.width - 1);
  const int top = static_cast<int>(down), bottom = min(top + 1, job.height - 1);
  return mix(mix(read_pixel(job, left, top), read_pixel(job, right, top), across - left),
             mix(read_pixel(job, left, bottom), read_pixel(job, right, bottom), across - left), down - top);
}

// A pixel of the target as blue, green and red, from the lowest byte up.
__device__ unsigned target_pixel(const Resize& job, int index) {
  const int x = index % job.target_width + job.left, y = index / job.target_width + job.top;
  if (x >= job.scaled_width || y >= job.scaled_height) return 0;
  const Colour colour = sample(job, job.mirrored ? job.scaled_width - 1 - x : x, y);
  return static_cast<unsigned>(colour.b + 0.5f) | static_cast<unsigned>(colour.g + 0.5f) << 8 |
         static_cast<unsigned>(colour.r + 0.5f) << 16;
}

// The source's words if this group is a plain copy of them, as it is in the main pass over a camera's frame.
__device__ const unsigned* unchanged_words(const Resize& job, int index) {
  if (job.layout > kBgrx || job.mirrored || job.width != job.scaled_width || job.height != job.scaled_height) {
    return nullptr;
  }
  const int column = index % job.target_width, x = column + job.left, y = index / job.target_width + job.top;
  if (column + kGroup > job.target_width || x + kGroup > job.width || y >= job.height) return nullptr;
  const unsigned char* first = row_of(job, y) + x * (job.layout == kBgrx ? 4 : 3);
  return is_word_aligned(first) ? reinterpret_cast<const unsigned*>(first) : nullptr;
}

__device__ void store_group(unsigned* words, unsigned a, unsigned b, unsigned c, unsigned d) {
  words[0] = (a & 0xffffff) | b << 24;
  words[1] = (b >> 8 & 0xffff) | c << 16;
  words[2] = (c >> 16 & 0xff) | d << 8;
}

}  // namespace

// Grid: (blocks that cover `count`). Each byte is read once, and a warp reads 512 that lie side by side.
extern "C" __global__ void fetch(const uint4* source, uint4* target, long long count) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) target[index] = source[index];
}

// Grid: (any number of blocks, jobs). A job with no target pixels does nothing.
extern "C" __global__ void letterbox(const Resize* jobs) {
  const Resize job = jobs[blockIdx.y];
  const int pixels = job.target_width * job.target_height, step = kGroup * gridDim.x * blockDim.x;
  for (int index = kGroup * (blockIdx.x * blockDim.x + threadIdx.x); index < pixels; index += step) {
    unsigned char* bytes = job.target + 3ll * index;
    unsigned* words = reinterpret_cast<unsigned*>(bytes);
    if (index + kGroup > pixels || !is_word_aligned(bytes)) {  // only on a canvas of an odd size
#pragma unroll 1
      for (int i = 0; i < min(kGroup, pixels - index); ++i) {
        const unsigned pixel = target_pixel(job, index + i);
        bytes[3 * i] = pixel, bytes[3 * i + 1] = pixel >> 8, bytes[3 * i + 2] = pixel >> 16;
      }
    } else if (const unsigned* source = unchanged_words(job, index)) {
      const unsigned a = __ldg(source), b = __ldg(source + 1), c = __ldg(source + 2);
      if (job.layout == kBgr) words[0] = a, words[1] = b, words[2] = c;
      else store_group(words, a, b, c, __ldg(source + 3));
    } else {
      store_group(words, target_pixel(job, index), target_pixel(job, index + 1), target_pixel(job, index + 2),
                  target_pixel(job, index + 3));
    }
  }
}
