#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

// Coordinates are continuous: pixel (x, y) covers [x, x + 1) × [y, y + 1).
namespace cairn {

struct Size {
  int width = 0;
  int height = 0;

  bool is_wide() const { return width > height; }
  bool operator==(const Size&) const = default;
};

struct Point {
  float x = 0;
  float y = 0;

  bool operator==(const Point&) const = default;
};

using Polygon = std::vector<Point>;

// A box by its corners, in double precision because scores depend on which side of a threshold an IoU falls.
struct Rect {
  double x0 = 0;
  double y0 = 0;
  double x1 = 0;
  double y1 = 0;

  double width() const { return x1 - x0; }
  double height() const { return y1 - y0; }
  double area() const { return width() * height(); }
  bool empty() const { return !(x1 > x0 && y1 > y0); }
  bool operator==(const Rect&) const = default;
};

inline Rect intersect(const Rect& a, const Rect& b) {
  return {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
}

inline double shared_area(const Rect& a, const Rect& b) {
  const Rect shared = intersect(a, b);
  return shared.empty() ? 0 : shared.area();
}

inline Rect clip(const Rect& box, Size image) { return intersect(box, {0, 0, 1.0 * image.width, 1.0 * image.height}); }

// COCO's x, y, width and height. A side gets back the short decimal that it was read as, which x1 - x0 can miss.
inline std::array<double, 4> to_xywh(const Rect& box) {
  const auto side = [](double low, double high) {
    const double decimal = std::round((high - low) * 1e6) / 1e6;
    return low + decimal == high ? decimal : high - low;
  };
  return {box.x0, box.y0, side(box.x0, box.x1), side(box.y0, box.y1)};
}

inline Rect bounding_box(std::span<const Polygon> polygons) {
  Rect box{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (const Polygon& polygon : polygons) {
    for (const auto [x, y] : polygon) {
      box = {std::min<double>(box.x0, x), std::min<double>(box.y0, y), std::max<double>(box.x1, x),
             std::max<double>(box.y1, y)};
    }
  }
  return box;
}

// The sum of their areas, by the shoelace formula.
inline double area(std::span<const Polygon> polygons) {
  double sum = 0;
  for (const Polygon& polygon : polygons) {
    double twice = 0;
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      const Point next = polygon[(i + 1) % polygon.size()];
      twice += 1.0 * polygon[i].x * next.y - 1.0 * next.x * polygon[i].y;
    }
    sum += std::abs(twice) / 2;
  }
  return sum;
}

}  // namespace cairn
