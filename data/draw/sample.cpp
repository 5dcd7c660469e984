#include "data/draw/sample.h"

#include <numbers>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "data/draw/colour.h"
#include "data/image/image.h"
#include "data/mask.h"
#include "engine/graph/random.h"
#include "engine/io/output.h"
#include "engine/io/prefetcher.h"

namespace cairn {
namespace {

constexpr int kTrainImages = 400;
constexpr int kValImages = 60;
constexpr int kSampleHeight = 128;
constexpr double kTurn = 2 * std::numbers::pi;

// A regular polygon.
struct ShapeKind {
  std::string_view name;
  int corners;
  double first_corner;  // in turns
};
constexpr std::array<ShapeKind, 3> kShapeKinds = {{{"circle", 32, 0}, {"square", 4, 0.125}, {"triangle", 3, -0.25}}};

struct SampleShape {
  int kind;
  Polygon polygon;
  Rect box;
};

// One picture: up to four bold shapes on a pale, softly rippled ground.
class Scene {
 public:
  Scene(std::uint32_t seed, std::uint32_t number) : random_{seed, random_purpose("sample"), number} {
    size_ = {128 + 16 * pick(3), kSampleHeight};
    paint_ground();
    const std::size_t wanted = 1 + pick(4);
    for (int attempt = 0; attempt < 50 && shapes_.size() < wanted; ++attempt) {
      SampleShape shape = make_shape();
      const auto is_clear = [&](const SampleShape& other) {
        return shared_area(shape.box, other.box) < 0.05 * std::min(shape.box.area(), other.box.area());
      };
      if (!std::ranges::all_of(shapes_, is_clear)) continue;
      paint_shape(shape);
      shapes_.push_back(std::move(shape));
    }
  }

  Size size() const { return size_; }
  const std::vector<SampleShape>& shapes() const { return shapes_; }

  Image image() const {
    const auto bytes = std::make_shared<std::vector<std::uint8_t>>();
    for (const Colour& colour : pixels_) {
      for (const double channel : colour) bytes->push_back(std::lround(std::clamp(channel, 0.0, 255.0)));
    }
    return {size_, {bytes, bytes->data()}};
  }

 private:
  double between(double low, double high) { return low + (high - low) * random_.uniform(drawn_++); }
  int pick(int count) { return static_cast<int>(random_.below(count, drawn_++)); }

  static Colour mix(const Colour& a, const Colour& b, double share) {
    return {std::lerp(a[0], b[0], share), std::lerp(a[1], b[1], share), std::lerp(a[2], b[2], share)};
  }

  void paint_ground() {
    const double hue = between(0, 1);
    const Colour light = from_hsv(hue, 0.06, 0.98);
    const Colour shade = from_hsv(hue + 0.15, 0.2, 0.86);
    std::array<std::array<double, 3>, 3> waves;  // radians a pixel in x and in y, and a phase
    for (auto& wave : waves) wave = {between(-0.09, 0.09), between(-0.09, 0.09), between(0, kTurn)};
    for (int y = 0; y < size_.height; ++y) {
      for (int x = 0; x < size_.width; ++x) {
        double share = between(0.45, 0.55);
        for (const auto& [along_x, along_y, phase] : waves) share += std::sin(along_x * x + along_y * y + phase) / 6;
        pixels_.push_back(mix(light, shade, share));
      }
    }
  }

  SampleShape make_shape() {
    const int kind = pick(kShapeKinds.size());
    const double first_corner = kShapeKinds[kind].first_corner + between(-0.05, 0.05);
    Polygon polygon;
    for (int i = 0; i < kShapeKinds[kind].corners; ++i) {
      const double angle = kTurn * (first_corner + 1.0 * i / kShapeKinds[kind].corners);
      polygon.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
    const Rect unit = bounding_box(std::span(&polygon, 1));
    const double scale = between(28, 64) / std::max(unit.width(), unit.height());
    const double left = between(2, size_.width - 2 - scale * unit.width());
    const double top = between(2, size_.height - 2 - scale * unit.height());
    for (auto& [x, y] : polygon) {
      x = static_cast<float>(left + scale * (x - unit.x0));
      y = static_cast<float>(top + scale * (y - unit.y0));
    }
    return {kind, polygon, bounding_box(std::span(&polygon, 1))};
  }

  // Draws it four times as large, for smooth edges.
  void paint_shape(const SampleShape& shape) {
    constexpr int kFine = 4;
    Polygon large = shape.polygon;
    for (Point& point : large) point = {point.x * kFine, point.y * kFine};
    std::vector<double> cover(pixels_.size());
    for_each_stretch(rasterise({&large, 1}, {size_.width * kFine, size_.height * kFine}), [&](int x, int y0, int y1) {
      for (int y = y0; y < y1; ++y) cover[y / kFine * size_.width + x / kFine] += 1.0 / (kFine * kFine);
    });
    const double hue = between(0, 1);
    const double value = between(0.7, 0.92);
    const Colour top = from_hsv(hue, 0.62, value);
    const Colour bottom = from_hsv(hue + 0.03, 0.8, value - 0.14);
    for (int y = 0; y < size_.height; ++y) {
      const Colour colour = mix(top, bottom, (y - shape.box.y0) / shape.box.height());
      for (int i = y * size_.width; i < (y + 1) * size_.width; ++i) {
        if (cover[i] > 0) pixels_[i] = mix(pixels_[i], colour, cover[i]);
      }
    }
  }

  Random random_;
  std::uint64_t drawn_ = 0;
  Size size_;
  std::vector<Colour> pixels_;
  std::vector<SampleShape> shapes_;
};

std::string annotations_opening() {
  std::vector<std::string> categories;
  categories.reserve(kShapeKinds.size());
  for (const ShapeKind& kind : kShapeKinds) {
    categories.push_back(fmt::format(R"({{"id": {}, "name": "{}"}})", categories.size() + 1, kind.name));
  }
  return fmt::format("{{\"categories\": [\n{}\n], \"images\": [\n", fmt::join(categories, ",\n"));
}

struct SampleSplit {
  SampleSplit(const fs::path& folder, std::string_view split, int count)
      : name(split), annotations(folder / fmt::format("{}.json", split), [](const fs::path& file) {
          return read_head(file, annotations_opening().size()) == annotations_opening();
        }) {
    const auto is_own = [](const fs::path& file) { return size_of_own_jpeg(file).height == kSampleHeight; };
    for (int i = 0; i < count; ++i) images.emplace_back(folder / "images" / file_name(i), is_own);
  }

  std::string file_name(Index image) const { return fmt::format("{}_{:03}.jpg", name, image); }

  std::string_view name;
  Output annotations;
  std::vector<Output> images;
};

void write_split(const SampleSplit& split, std::uint32_t seed, int first) {
  const auto count = static_cast<int>(split.images.size());
  std::vector<std::string> images;
  std::vector<std::string> annotations;
  constexpr int kWriters = 16;  // they mostly wait for the disk
  Prefetcher<Scene> scenes(count, kWriters, [&](Index i) {
    Scene scene(seed, first + i);
    split.images[i].write(encode_image(split.file_name(i), scene.image()));
    return scene;
  });
  for (int id = first; id < first + count; ++id) {
    const Scene scene = scenes.next();
    images.push_back(fmt::format(R"({{"id": {}, "file_name": "{}", "width": {}, "height": {}}})", id,
                                 split.file_name(id - first), scene.size().width, scene.size().height));
    for (const SampleShape& shape : scene.shapes()) {
      std::vector<float> numbers;
      for (const auto [x, y] : shape.polygon) numbers.insert(numbers.end(), {x, y});
      annotations.push_back(fmt::format(R"({{"id": {}, "image_id": {}, "category_id": {}, "iscrowd": 0, )"
                                        R"("area": {:.2f}, "bbox": [{:.2f}], "segmentation": [[{:.2f}]]}})",
                                        annotations.size() + 1, id, shape.kind + 1, area(std::span(&shape.polygon, 1)),
                                        fmt::join(to_xywh(shape.box), ", "), fmt::join(numbers, ", ")));
    }
  }
  split.annotations.write(fmt::format("{}{}\n], \"annotations\": [\n{}\n]}}\n", annotations_opening(),
                                      fmt::join(images, ",\n"), fmt::join(annotations, ",\n")));
}

}  // namespace

void write_sample_data(const fs::path& folder, std::uint32_t seed) {
  const SampleSplit train(folder, "train", kTrainImages);
  const SampleSplit val(folder, "val", kValImages);
  write_split(train, seed, 1);
  write_split(val, seed, 1 + kTrainImages);
}

}  // namespace cairn
