// From a camera's frame to the network's input: colour conversion, resizing and padding in one read.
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

struct Colour {
  float b, g, r;
};

__device__ float to_level(float value) { return fminf(fmaxf(rintf(value), 0.0f), 255.0f); }

__device__ Colour read_pixel(const Resize& job, int x, int y) {
  const unsigned char* row = job.source + static_cast<long long>(y) * job.pitch;
  if (job.layout == kGrey) return {1.0f * row[x], 1.0f * row[x], 1.0f * row[x]};
  if (job.layout == kNv12) {  // BT.601, video range
    const unsigned char* chroma = job.source + static_cast<long long>(job.height + y / 2) * job.pitch + (x & ~1);
    const float luma = 1.164f * fmaxf(row[x] - 16.0f, 0.0f), u = chroma[0] - 128.0f, v = chroma[1] - 128.0f;
    return {to_level(luma + 2.018f * u), to_level(luma - 0.391f * u - 0.813f * v), to_level(luma + 1.596f * v)};
  }
  const unsigned char* pixel = row + x * (job.layout == kBgrx ? 4 : 3);
  return {1.0f * pixel[0], 1.0f * pixel[1], 1.0f * pixel[2]};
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

}  // namespace

// Grid: (any number of blocks, jobs). A job with no target pixels does nothing.
extern "C" __global__ void letterbox(const Resize* jobs) {
  const Resize job = jobs[blockIdx.y];
  const int pixels = job.target_width * job.target_height;
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < pixels; index += gridDim.x * blockDim.x) {
    const int x = index % job.target_width + job.left, y = index / job.target_width + job.top;
    Colour colour = {0.0f, 0.0f, 0.0f};
    if (x < job.scaled_width && y < job.scaled_height) {
      colour = sample(job, job.mirrored ? job.scaled_width - 1 - x : x, y);
    }
    unsigned char* target = job.target + 3ll * index;
    target[0] = static_cast<unsigned char>(colour.b + 0.5f);
    target[1] = static_cast<unsigned char>(colour.g + 0.5f);
    target[2] = static_cast<unsigned char>(colour.r + 0.5f);
  }
}
