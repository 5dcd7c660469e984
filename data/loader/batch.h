#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "data/geometry.h"
#include "data/image/image.h"

// N: images in a micro-batch. G, Q, P: the capacities for objects in an image, and for polygons and points in a
// micro-batch.
namespace cairn {

// Beyond resizing and mirroring. These defaults do nothing.
struct AugmentOptions {
  float vertical_flip = 0;  // chances
  float turn = 0;
  float colour = 0;                   // brightness, contrast and saturation are each scaled by 1 ± this
  std::vector<float> scale = {1, 1};  // the least and the most
};

struct InputOptions {
  std::vector<int> short_side = {640, 672, 704, 736, 768, 800};
  int test_short_side = 800;
  int max_side = 1333;
  int pad_to = 0;  // 0 is auto, which the caller resolves before use
  float flip = 0.5F;
  AugmentOptions augment;
  PixelRange range{};
  ChannelOrder order = ChannelOrder::rgb;
  std::array<float, 3> mean = {123.675F, 116.28F, 103.53F};
  std::array<float, 3> std = {58.395F, 57.12F, 57.375F};

  bool flips() const { return flip > 0 || augment.vertical_flip > 0; }
};

// One micro-batch of a step, laid out as the device wants it. Coordinates are in resized pixels.
struct Batch {
  int height = 0;  // padded
  int width = 0;
  std::vector<std::uint8_t> pixels;  // [N, height, width, 3]; padding is zero
  std::vector<float> sizes;          // [N, 2]: width and height before padding

  std::vector<float> boxes;          // [N, G, 4]: x0, y0, x1, y1; rows past the count are zero
  std::vector<std::int32_t> labels;  // [N, G]: from 0
  std::vector<std::int32_t> counts;  // [N]

  // For mask models. An object's mask is the union of its polygons. Offsets are padded with their last value.
  std::vector<float> points;                 // [at most P, 2]
  std::vector<std::int32_t> polygon_starts;  // [Q + 1]: offsets into points
  std::vector<std::int32_t> object_starts;   // [N * G + 1]: offsets into polygons

  std::vector<float> keypoints;  // [N * G, K, 3]: x, y, and 1 where it is labelled

  // For DensePose, with C points an object: see DensePoseTruth in ops/detection/densepose_targets.h.
  std::vector<float> densepose_points;         // [N * G, C, 4]
  std::vector<std::int32_t> densepose_parts;   // [N * G, C]
  std::vector<std::int32_t> densepose_bodies;  // [N * G, 256, 8]

  std::vector<int> images;  // [N]: indices into Dataset::images
  int first_place = 0;      // of its first image in the global batch
};

// Bounds over every micro-batch that the data and the options can produce.
struct BatchLimits {
  int objects = 1;           // G
  int polygons = 1;          // Q
  int points = 1;            // P
  std::vector<Size> shapes;  // every padded shape fits inside one of these
  int densepose_points = 1;  // C
};

// One image prepared for inference. The batch holds only pixels and sizes.
struct TestImage {
  Batch batch;
  Size original;

  // From resized pixels to the original's, clipped. The result may be empty.
  Rect to_original(const Rect& box) const;
};

// The image's channels are in input.order.
TestImage make_test_image(const Image& image, const InputOptions& input);
TestImage load_test_image(const fs::path& path, const InputOptions& input, Page page = {});

// Whatever the image, load_test_image() gives a shape that fits inside one of these.
std::vector<Size> test_shapes(const InputOptions& input);

}  // namespace cairn
