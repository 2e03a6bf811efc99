// From a model's raw output maps to final boxes and landmarks, without leaving the GPU.
//
//   collect_candidates  one thread an anchor: max-out and threshold, on logits, compacted to keys
//   select_faces        one block an image: sort, decode and suppress, best candidates first
//
// trtface/geometry/postprocess.py is the NumPy twin, and trtface/backends/gpu/postprocess.py the launcher.
// The tests compile this very file for the host, so it uses barriers and atomics but no warp intrinsics.

constexpr int kMaxLevels = 6;
constexpr int kSelectThreads = 1024;  // also the candidates held at once, one to a thread
constexpr int kTile = 32;             // candidates settled for each barrier: the bits of a mask
constexpr int kLandmarks = 5;
constexpr float kCentreVariance = 0.1f;
constexpr float kSizeVariance = 0.2f;
constexpr float kMaxLogSize = 8.0f;

// The parts of a model's contract that change how its maps decode; see trtface/contract.py.
enum Decoding { kHasLandmarks = 1, kLinearSides = 2, kGeometricMean = 4 };

// See trtface.contract.Level.
struct Level {
  const float* map;  // (batch, split * split * (5 + backgrounds) + any landmarks, rows, columns)
  int rows, columns, stride, size, backgrounds, split;
};

struct Levels {
  Level level[kMaxLevels];
  int anchors;   // of one image, over all the levels in use
  int decoding;  // a sum of Decoding's flags
};

// The logit in the high half and the inverted anchor index in the low one. So keys are unique, and
// falling keys mean falling scores with ties in anchor order, whatever order the threads ran in.
using Key = unsigned long long;

namespace {

struct Anchor {
  const float *first_channel, *first_landmark;
  int channel_step, backgrounds;
  float x, y, size, cell_x, cell_y;

  __device__ float channel(int index) const { return first_channel[index * channel_step]; }
};

// Anchors are numbered in memory order, so that neighbouring threads read neighbouring floats.
__device__ Anchor locate(const Levels& levels, int image, int index) {
  Level level = levels.level[0];
  // Constant subscripts keep the table in parameter memory; a variable one would copy it to the stack.
#pragma unroll
  for (int next = 1; next < kMaxLevels; ++next) {
    const int anchors = level.rows * level.columns * level.split * level.split;
    if (index < anchors) break;
    index -= anchors;
    level = levels.level[next];
  }
  const int cells = level.rows * level.columns;
  const int part = index / cells, cell = index % cells;
  const int anchor_channels = level.split * level.split * (5 + level.backgrounds);
  const int channels = anchor_channels + (levels.decoding & kHasLandmarks ? 2 * kLandmarks : 0);
  const float* first = level.map + static_cast<long long>(image) * channels * cells + cell;
  const int column = cell % level.columns, row = cell / level.columns, cell_side = level.stride * level.split;
  return {first + part * (5 + level.backgrounds) * cells,
          first + anchor_channels * cells,
          cells,
          level.backgrounds,
          (column * level.split + part % level.split + 0.5f) * level.stride,
          (row * level.split + part / level.split + 0.5f) * level.stride,
          static_cast<float>(level.size),
          (column + 0.5f) * cell_side,
          (row + 0.5f) * cell_side};
}

__device__ float score_logit(const Anchor& anchor, int decoding) {
  const float face = anchor.channel(4 + anchor.backgrounds);
  if (decoding & kGeometricMean) {
    const float first = expf(-anchor.channel(3 + anchor.backgrounds)), second = expf(-face);
    const float excess = first + second + first * second;  // 1 / score^2 - 1, with nothing lost to cancellation
    return logf((sqrtf(1.0f + excess) + 1.0f) / fminf(fmaxf(excess, 1e-30f), 1e30f));
  }
  float background = anchor.channel(4);
  for (int i = 1; i < anchor.backgrounds; ++i) {
    const float other = anchor.channel(4 + i);
    if (other > background || other != other) background = other;  // fmaxf would hide a NaN
  }
  return face - background;
}

__device__ Key make_key(float logit, int index) {
  const unsigned bits = __float_as_uint(logit + 0.0f);  // adding zero turns -0 into 0
  const unsigned ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
  return static_cast<Key>(ordered) << 32 | ~static_cast<unsigned>(index);
}

__device__ int index_of(Key key) { return static_cast<int>(~static_cast<unsigned>(key)); }

__device__ float logit_of(Key key) {
  const unsigned ordered = static_cast<unsigned>(key >> 32);
  return __uint_as_float(ordered >> 31 ? ordered & 0x7fffffffu : ~ordered);
}

__device__ float half_side(const Anchor& anchor, int channel, int decoding) {
  const float growth = kSizeVariance * anchor.channel(channel);
  return 0.5f * anchor.size * (decoding & kLinearSides ? fmaxf(1.0f + growth, 0.0f) : expf(fminf(growth, kMaxLogSize)));
}

__device__ float4 decode(const Anchor& anchor, int decoding, float margin) {
  const float x = anchor.x + kCentreVariance * anchor.size * anchor.channel(0);
  const float y = anchor.y + kCentreVariance * anchor.size * anchor.channel(1);
  const float half_width = half_side(anchor, 2, decoding), half_height = half_side(anchor, 3, decoding);
  return make_float4(x - half_width, y - half_height, x + half_width + margin, y + half_height + margin);
}

__device__ void decode_landmarks(const Anchor& anchor, float* points) {
#pragma unroll
  for (int i = 0; i < 2 * kLandmarks; ++i) {
    const float offset = anchor.first_landmark[i * anchor.channel_step];
    points[i] = (i % 2 ? anchor.cell_y : anchor.cell_x) + kCentreVariance * anchor.size * offset;
  }
}

__device__ bool overlaps(float4 a, float4 b, float iou) {
  const float width = fminf(a.z, b.z) - fmaxf(a.x, b.x);
  const float height = fminf(a.w, b.w) - fmaxf(a.y, b.y);
  if (width <= 0.0f || height <= 0.0f) return false;
  const float shared = width * height;
  return shared > iou * ((a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - shared);
}

// A floor such that the keys in [floor, ceiling) fill half the block or more, but no more than all of it.
// More keys than that lie below the ceiling, and keys are unique, so bisection finds one.
__device__ Key find_floor(const Key* keys, int count, Key ceiling) {
  __shared__ int total;
  for (Key low = 0, high = ceiling;;) {
    const Key floor = low + (high - low) / 2;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int mine = 0;
    for (int i = threadIdx.x; i < count; i += kSelectThreads) mine += keys[i] >= floor && keys[i] < ceiling;
    if (mine) atomicAdd(&total, mine);
    __syncthreads();
    const int found = total;
    __syncthreads();
    if (found > kSelectThreads) low = floor;
    else if (found < kSelectThreads / 2) high = floor;
    else return floor;
  }
}

// Puts the keys in [floor, ceiling) into `sorted`, falling, and returns how many there are.
__device__ int gather_and_sort(const Key* keys, int count, Key floor, Key ceiling, Key* sorted) {
  __shared__ int total;
  const int me = threadIdx.x;
  if (me == 0) total = 0;
  sorted[me] = 0;
  __syncthreads();
  for (int i = me; i < count; i += kSelectThreads) {
    const Key key = keys[i];
    if (key >= floor && key < ceiling) sorted[atomicAdd(&total, 1)] = key;
  }
  __syncthreads();
  const int found = total;
  // A bitonic sort that stops at the first power of two that holds them, so a usual frame takes few steps.
  for (int span = 2; span < 2 * found; span *= 2) {
    for (int gap = span / 2; gap > 0; gap /= 2) {
      const int other = me ^ gap;
      if (other > me) {
        const Key first = sorted[me], second = sorted[other];
        if ((first < second) == ((me & span) == 0)) sorted[me] = second, sorted[other] = first;
      }
      __syncthreads();
    }
  }
  return found;
}

}  // namespace

// Grid: (blocks that cover the anchors, images). `keys` has room for every anchor, so no candidate is
// lost to the order of arrival. `key_counts` starts at zero, and select_faces sets it back.
extern "C" __global__ void collect_candidates(Levels levels, float min_logit, Key* keys, int* key_counts) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x, image = blockIdx.y;
  if (index >= levels.anchors) return;
  const Anchor anchor = locate(levels, image, index);
  const float logit = score_logit(anchor, levels.decoding);
  if (!(logit >= min_logit) || !isfinite(logit)) return;
  for (int i = 0; i < 4; ++i) {
    if (!isfinite(anchor.channel(i))) return;
  }
  const int slot = atomicAdd(&key_counts[image], 1);
  if (slot < levels.anchors) keys[static_cast<long long>(image) * levels.anchors + slot] = make_key(logit, index);
}

// Grid: (images), kSelectThreads a block. Greedy NMS over the best `max_candidates`, a blockful at a time,
// on boxes that are `margin` wider and taller.
// Writes boxes (images, max_faces) as x1, y1, x2, y2, scores (images, max_faces), face_counts (images) and, if the
// model has them, landmarks (images, max_faces, 5, 2).
extern "C" __global__ void __launch_bounds__(kSelectThreads)
    select_faces(Levels levels, const Key* keys, int* key_counts, float iou, float margin, int max_candidates,
                 int max_faces, float4* boxes, float* scores, int* face_counts, float* landmarks) {
  __shared__ Key sorted[kSelectThreads];
  __shared__ float4 decoded[kSelectThreads];
  __shared__ unsigned covers[kSelectThreads];  // the weaker members of its tile that a candidate overlaps
  __shared__ unsigned suppressed[kSelectThreads / kTile];

  const int me = threadIdx.x, image = blockIdx.x;
  const int my_tile = me / kTile, my_lane = me % kTile;
  const int count = min(key_counts[image], levels.anchors);
  keys += static_cast<long long>(image) * levels.anchors;
  boxes += static_cast<long long>(image) * max_faces;
  scores += static_cast<long long>(image) * max_faces;

  int faces = 0;
  Key ceiling = ~0ull;
  for (int seen = 0; seen < min(count, max_candidates) && faces < max_faces;) {
    const Key floor = count - seen > kSelectThreads ? find_floor(keys, count, ceiling) : 0;
    if (my_lane == 0) suppressed[my_tile] = 0;
    const int held = min(gather_and_sort(keys, count, floor, ceiling, sorted), max_candidates - seen);

    bool alive = me < held;
    const Key key = sorted[me];
    int my_face = -1;
    float4 box = make_float4(0, 0, 0, 0);
    if (alive) box = decode(locate(levels, image, index_of(key)), levels.decoding, margin);
    decoded[me] = box;
    for (int i = 0; alive && i < faces; ++i) alive = !overlaps(boxes[i], box, iou);
    if (!alive) atomicOr(&suppressed[my_tile], 1u << my_lane);
    __syncthreads();

    unsigned weaker = 0;
    for (int lane = my_lane + 1; alive && lane < kTile; ++lane) {
      if (overlaps(box, decoded[my_tile * kTile + lane], iou)) weaker |= 1u << lane;
    }
    covers[me] = weaker;
    __syncthreads();

    // Every thread walks each tile's masks itself, which is cheaper than a barrier for each face.
    for (int tile = 0; tile * kTile < held && faces < max_faces; ++tile) {
      for (unsigned open = ~suppressed[tile]; open && faces < max_faces; ++faces) {
        const int winner = tile * kTile + __ffs(open) - 1;
        open &= (open - 1) & ~covers[winner];
        if (winner == me) {
          my_face = faces;
          boxes[faces] = box;
          scores[faces] = 1.0f / (1.0f + expf(-logit_of(key)));
        } else if (alive && my_tile > tile && overlaps(decoded[winner], box, iou)) {
          alive = false;
          atomicOr(&suppressed[my_tile], 1u << my_lane);
        }
      }
      __syncthreads();
    }
    // Outside the walk, where the winners can read their points side by side.
    if (my_face >= 0 && levels.decoding & kHasLandmarks) {
      const long long slot = static_cast<long long>(image) * max_faces + my_face;
      decode_landmarks(locate(levels, image, index_of(key)), landmarks + 2 * kLandmarks * slot);
    }
    seen += held;
    ceiling = floor;
  }

  for (int i = me; margin != 0.0f && i < faces; i += kSelectThreads) boxes[i].z -= margin, boxes[i].w -= margin;
  __syncthreads();  // every thread has read the count
  if (me == 0) face_counts[image] = faces, key_counts[image] = 0;
}
