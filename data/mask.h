#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/geometry.h"

namespace cairn {

// COCO's run-length mask: runs of 0 and 1 in turn, down each column, starting with 0. They add up to the image.
struct Rle {
  Size size;
  std::vector<std::uint32_t> counts;

  bool operator==(const Rle&) const = default;
};

// COCO's compressed form of the counts. A malformed string is an InputError.
std::string encode_counts(std::span<const std::uint32_t> counts);
std::vector<std::uint32_t> decode_counts(std::string_view text);

// Calls visit(x, y0, y1) for each stretch [y0, y1) of set pixels in a column, in order.
template <class Visit>
void for_each_stretch(const Rle& mask, const Visit& visit) {
  const std::int64_t height = mask.size.height;
  std::int64_t x = 0;
  std::int64_t y = 0;  // it may lie past the end of the column
  for (std::size_t run = 1; run < mask.counts.size(); run += 2) {
    y += mask.counts[run - 1];
    for (std::int64_t rest = mask.counts[run]; rest > 0;) {
      const std::int64_t columns = y >= height && y < 2 * height ? 1 : y / height;  // most runs need no division
      x += columns;
      y -= columns * height;
      const std::int64_t length = std::min(height - y, rest);
      visit(static_cast<int>(x), static_cast<int>(y), static_cast<int>(y + length));
      y += length;
      rest -= length;
    }
  }
}

double area(const Rle& mask);
double shared_area(const Rle& a, const Rle& b);
Rect bounding_box(const Rle& mask);

// The nearest float that rasterise() treats as pycocotools treats `coordinate`.
float polygon_coordinate(double coordinate);

// The union of the polygons, pixel for pixel as pycocotools gives it.
Rle rasterise(std::span<const Polygon> polygons, Size image);

// The mask of each value above 0 in an image's labels [height, width].
std::map<int, Rle> masks_by_label(std::span<const int> labels, Size image);

// The parts of a mask that do not touch, even at a corner, from left to right.
std::vector<Rle> connected_pieces(const Rle& mask);

// One polygon along the pixel edges, whose inside under the even-odd rule is the mask. Holes and islands are joined by
// bridges that are walked out and back. Every edge is horizontal or vertical.
Polygon outline(const Rle& mask);

// Stretches a mask head's logits [side, side] over `box` and keeps the pixels whose probability is at least 0.5.
Rle paste_mask(std::span<const float> logits, int side, const Rect& box, Size image);

}  // namespace cairn
