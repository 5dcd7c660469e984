#include "data/mask.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "engine/graph/portable.h"
#include "engine/io/error.h"

// A pixel's offset is x * height + y.
namespace cairn {
namespace {

// Builds a mask from ranges of offsets. They come in the order of their starts, and may touch or overlap.
class RleBuilder {
 public:
  explicit RleBuilder(Size size) : mask_{size, {}} {}

  void add(Index begin, Index end) {
    if (end <= std::max(begin, end_)) return;
    if (mask_.counts.empty() || begin > end_) {
      mask_.counts.push_back(begin - end_);
      mask_.counts.push_back(end - begin);
    } else {
      mask_.counts.back() += end - end_;
    }
    end_ = end;
  }

  Rle finish() {
    const Index rest = Index{mask_.size.width} * mask_.size.height - end_;
    if (rest > 0) mask_.counts.push_back(rest);
    mask_.counts.shrink_to_fit();
    return std::move(mask_);
  }

 private:
  Rle mask_;
  Index end_ = 0;
};

// The COCO API draws outlines on a grid of fifths of a pixel, and rounds towards zero after adding a half.
constexpr int kFineSteps = 5;
// NOLINTNEXTLINE(bugprone-incorrect-roundings)
int round_as_coco(double value) { return static_cast<int>(value + 0.5); }
int to_fine(double coordinate) { return round_as_coco(kFineSteps * coordinate); }

struct FinePoint {
  int x;
  int y;
};

// Appends the offsets at which the edge from `a` to `b` crosses the middle of a column of pixels.
void add_crossings(FinePoint a, FinePoint b, Size image, std::vector<Index>& crossings) {
  const int left = std::min(a.x, b.x);
  const int right = std::max(a.x, b.x);
  const bool steep = std::abs(b.y - a.y) > right - left;
  if (steep ? a.y > b.y : a.x > b.x) std::swap(a, b);
  const double slope = steep ? 1.0 * (b.x - a.x) / (b.y - a.y) : 1.0 * (b.y - a.y) / (b.x - a.x);

  // The upper end of the step that the drawn edge takes between `fine_x` and the next.
  const auto height_at = [&](int fine_x) {
    if (!steep) return round_as_coco(a.y + slope * (fine_x - a.x + (slope < 0)));
    const auto has_crossed = [&](int down) { return (round_as_coco(a.x + slope * down) > fine_x) == (slope > 0); };
    const int last = b.y - a.y - 1;
    int before = std::clamp(static_cast<int>((fine_x + 0.5 - a.x) / slope), 0, last);  // right but for rounding
    while (before > 0 && has_crossed(before)) --before;
    while (before < last && !has_crossed(before + 1)) ++before;
    return a.y + before;
  };
  // Pixel i has its middle between the fine coordinates 5i + 2 and 5i + 3.
  const auto first_pixel_from = [](int fine) { return std::max(0, (fine + 2) / kFineSteps); };
  for (Index x = first_pixel_from(left); x < std::min(first_pixel_from(right), image.width); ++x) {
    const int y = first_pixel_from(height_at(static_cast<int>(kFineSteps * x + 2)));
    crossings.push_back(x * image.height + std::min(y, image.height));
  }
}

// The grid points that touch an odd number of set pixels, sorted by x and then y.
std::vector<std::pair<int, int>> mask_corners(const Rle& mask) {
  std::vector<std::pair<int, int>> all;
  for_each_stretch(mask,
                   [&](int x, int y0, int y1) { all.insert(all.end(), {{x, y0}, {x, y1}, {x + 1, y0}, {x + 1, y1}}); });
  std::ranges::sort(all);
  std::vector<std::pair<int, int>> odd;
  for (const auto& corner : all) {
    if (!odd.empty() && odd.back() == corner) {
      odd.pop_back();
    } else {
      odd.push_back(corner);
    }
  }
  return odd;
}

// Where a pixel's centre falls among a mask's cells, which are padded with one zero at each end.
struct CellPosition {
  CellPosition(int pixel, double box_start, double box_length, int side) {
    const double at = std::clamp((pixel + 0.5 - box_start) / box_length * side + 0.5, 0.0, side + 1.0);
    cell = std::min(static_cast<int>(at), side);
    weight = static_cast<float>(at - cell);
  }

  float blend(float here, float next) const { return here + weight * (next - here); }

  int cell;
  float weight;  // of the next cell
};

}  // namespace

// Each count after the third is stored less the count two before it, as a signed number in groups of five bits.
// A character is '0' plus a group, plus 32 if another group follows.
std::string encode_counts(std::span<const std::uint32_t> counts) {
  std::string text;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    Index value = Index{counts[i]} - (i > 2 ? counts[i - 2] : 0);
    for (; value < -16 || value > 15; value >>= 5) text += static_cast<char>('0' + 32 + (value & 31));
    text += static_cast<char>('0' + (value & 31));
  }
  return text;
}

std::vector<std::uint32_t> decode_counts(std::string_view text) {
  std::vector<std::uint32_t> counts(std::ranges::count_if(text, [](char letter) { return letter < '0' + 32; }));
  std::size_t run = 0;
  Index value = 0;
  int bits = 0;
  for (const char letter : text) {
    const Index code = letter - '0';
    if (code < 0 || code > 63 || bits > 30) reject("the RLE's counts are not in COCO's compressed form");
    value |= (code & 31) << bits;
    bits += 5;
    if (code & 32) continue;
    value -= (code & 16) << (bits - 4);  // the sign
    if (run > 2) value += counts[run - 2];
    if (!std::in_range<std::uint32_t>(value)) reject("the RLE holds a run of {} pixels", value);
    counts[run++] = value;
    value = bits = 0;
  }
  if (bits > 0) reject("the RLE's counts are cut short");
  return counts;
}

double area(const Rle& mask) {
  Index sum = 0;
  for (std::size_t run = 1; run < mask.counts.size(); run += 2) sum += mask.counts[run];
  return static_cast<double>(sum);
}

double shared_area(const Rle& a, const Rle& b) {
  Index sum = 0;
  // Each mask's current run of zeros, and the offset at which that starts.
  std::size_t run_a = 0;
  std::size_t run_b = 0;
  Index at_a = 0;
  Index at_b = 0;
  while (run_a + 1 < a.counts.size() && run_b + 1 < b.counts.size()) {
    const Index begin_a = at_a + a.counts[run_a];
    const Index begin_b = at_b + b.counts[run_b];
    const Index end_a = begin_a + a.counts[run_a + 1];
    const Index end_b = begin_b + b.counts[run_b + 1];
    sum += std::max<Index>(0, std::min(end_a, end_b) - std::max(begin_a, begin_b));
    if (end_a < end_b) {
      at_a = end_a;
      run_a += 2;
    } else {
      at_b = end_b;
      run_b += 2;
    }
  }
  return static_cast<double>(sum);
}

Rect bounding_box(const Rle& mask) {
  int left = mask.size.width;
  int top = mask.size.height;
  int right = 0;
  int bottom = 0;
  for_each_stretch(mask, [&](int x, int y0, int y1) {
    left = std::min(left, x);
    top = std::min(top, y0);
    right = x + 1;
    bottom = std::max(bottom, y1);
  });
  return right == 0 ? Rect{} : Rect{1.0 * left, 1.0 * top, 1.0 * right, 1.0 * bottom};
}

float polygon_coordinate(double coordinate) {
  const auto nearest = static_cast<float>(coordinate);
  if (to_fine(nearest) == to_fine(coordinate)) return nearest;
  return std::nextafter(nearest, nearest < coordinate ? HUGE_VALF : -HUGE_VALF);
}

Rle rasterise(std::span<const Polygon> polygons, Size image) {
  std::vector<std::pair<Index, Index>> ranges;
  for (const Polygon& polygon : polygons) {
    const auto vertex = [&](std::size_t i) { return FinePoint{to_fine(polygon[i].x), to_fine(polygon[i].y)}; };
    std::vector<Index> crossings;
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      add_crossings(vertex(i), vertex((i + 1) % polygon.size()), image, crossings);
    }
    std::ranges::stable_sort(crossings);  // they rise and then fall, which is slow to sort by pivots
    for (std::size_t i = 1; i < crossings.size(); i += 2) ranges.emplace_back(crossings[i - 1], crossings[i]);
  }
  if (polygons.size() > 1) std::ranges::sort(ranges);
  RleBuilder mask(image);
  for (const auto& [begin, end] : ranges) mask.add(begin, end);
  return mask.finish();
}

std::map<int, Rle> masks_by_label(std::span<const int> labels, Size image) {
  std::map<int, RleBuilder> builders;
  for (Index x = 0; x < image.width; ++x) {
    for (Index y = 0, end = 0; y < image.height; y = end) {
      const int label = labels[y * image.width + x];
      while (end < image.height && labels[end * image.width + x] == label) ++end;
      if (label > 0) builders.try_emplace(label, image).first->second.add(x * image.height + y, x * image.height + end);
    }
  }
  std::map<int, Rle> masks;
  for (auto& [label, builder] : builders) masks.emplace(label, builder.finish());
  return masks;
}

// By union and find over the stretches. Each piece is known by its first.
std::vector<Rle> connected_pieces(const Rle& mask) {
  struct Stretch {
    Index x, y0, y1;
    std::size_t parent;
  };
  std::vector<Stretch> all;
  const auto root = [&](std::size_t i) {
    while (all[i].parent != i) i = all[i].parent = all[all[i].parent].parent;
    return i;
  };
  std::size_t first = 0;  // that may touch the newest
  for_each_stretch(mask, [&](int x, int y0, int y1) {
    all.push_back({x, y0, y1, all.size()});
    while (all[first].x < x - 1 || (all[first].x < x && all[first].y1 < y0)) ++first;
    for (std::size_t i = first; all[i].x < x && all[i].y0 <= y1; ++i) {
      const auto [low, high] = std::minmax({root(i), root(all.size() - 1)});
      all[high].parent = low;
    }
  });
  std::map<std::size_t, RleBuilder> builders;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Index top = all[i].x * mask.size.height;
    builders.try_emplace(root(i), mask.size).first->second.add(top + all[i].y0, top + all[i].y1);
  }
  std::vector<Rle> pieces;
  pieces.reserve(builders.size());
  for (auto& entry : builders) pieces.push_back(entry.second.finish());
  return pieces;
}

Polygon outline(const Rle& mask) {
  // The corners on any grid line pair up into edges. So i and i ^ 1 share a vertical edge, and i and across[i] a
  // horizontal one.
  const auto corners = mask_corners(mask);
  std::vector<int> by_row(corners.size());
  std::ranges::iota(by_row, 0);
  std::ranges::stable_sort(by_row, {}, [&](int i) { return corners[i].second; });
  std::vector<int> across(corners.size());
  for (std::size_t i = 0; i < by_row.size(); ++i) across[by_row[i]] = by_row[i ^ 1];

  const auto point = [&](int i) {
    return Point{static_cast<float>(corners[i].first), static_cast<float>(corners[i].second)};
  };
  Polygon path;
  std::vector<bool> visited(corners.size());
  for (int start = 0; start < std::ssize(corners); ++start) {
    if (visited[start]) continue;
    // Every loop hangs from the row of the first corner.
    const Point hook{point(start).x, point(0).y};
    if (start > 0) path.push_back(hook);
    for (int i = start; !visited[i]; i = across[i ^ 1]) {
      visited[i] = visited[i ^ 1] = true;
      path.insert(path.end(), {point(i), point(i ^ 1)});
    }
    if (start > 0) path.insert(path.end(), {point(start), hook});
  }
  return path;
}

Rle paste_mask(std::span<const float> logits, int side, const Rect& box, Size image) {
  RleBuilder mask(image);
  const Rect visible = clip(box, image);
  if (!std::isfinite(box.area()) || visible.empty()) return mask.finish();

  const int padded = side + 2;
  std::vector<float> columns(padded * padded);  // probabilities, [x, y]
  for (int i = 0; i < side * side; ++i) {
    columns[(i % side + 1) * padded + i / side + 1] = 1 / (1 + std::exp(-logits[i]));
  }

  const int top = static_cast<int>(visible.y0);
  std::vector<CellPosition> rows;
  std::vector<int> first_row(padded);  // of each cell, in `rows`
  for (int y = top; y < visible.y1; ++y) ++first_row[rows.emplace_back(y, box.y0, box.height(), side).cell + 1];
  std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());

  std::vector<float> column(padded);
  for (int x = static_cast<int>(visible.x0); x < visible.x1; ++x) {
    const CellPosition position(x, box.x0, box.width(), side);
    const float* left = &columns[position.cell * padded];
    for (int cell = 0; cell < padded; ++cell) column[cell] = position.blend(left[cell], left[padded + cell]);

    // Between two cells the probability is linear, so single pixels matter only where it passes a half.
    const Index offset = Index{x} * image.height + top;
    for (int cell = 0; cell <= side; ++cell) {
      const int ends_inside = (column[cell] >= 0.5F) + (column[cell + 1] >= 0.5F);
      if (ends_inside == 2) mask.add(offset + first_row[cell], offset + first_row[cell + 1]);
      if (ends_inside != 1) continue;
      for (int row = first_row[cell]; row < first_row[cell + 1]; ++row) {
        if (rows[row].blend(column[cell], column[cell + 1]) >= 0.5F) mask.add(offset + row, offset + row + 1);
      }
    }
  }
  return mask.finish();
}

}  // namespace cairn
