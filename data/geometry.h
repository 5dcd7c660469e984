#pragma once

#include <algorithm>
#include <vector>

// Coordinates are continuous: pixel (x, y) covers [x, x + 1) × [y, y + 1).
namespace cairn {

struct Size {
  int width = 0;
  int height = 0;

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

}  // namespace cairn
