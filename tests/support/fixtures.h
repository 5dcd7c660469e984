#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "data/formats/format.h"
#include "data/image/image.h"
#include "engine/graph/random.h"
#include "tests/support/files.h"

// Where a test's answer comes from a Python library, that library was given the same numbers from Dice.
namespace cairn::test {

// state = state * 48271 % (2^31 - 1), from 1.
class Dice {
 public:
  int operator()(int sides) { return static_cast<int>(engine_() % sides); }

 private:
  std::minstd_rand engine_;
};

// FNV-1a.
template <class Bytes>
std::uint32_t digest(const Bytes& bytes) {
  return random_purpose(std::string(bytes.begin(), bytes.end()));
}

// value(x, y, channel) gives each byte, in memory order.
template <class Value>
Image make_image(Size size, const Value& value) {
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>();
  for (int i = 0; i < size.width * size.height * 3; ++i) {
    bytes->push_back(value(i / 3 % size.width, i / 3 / size.width, i % 3));
  }
  return {size, {bytes, bytes->data()}};
}

inline Image noise_image(Size size) {
  Dice dice;
  return make_image(size, [&](int, int, int) { return dice(256); });
}

// Bands that grow finer.
inline Image banded_image(Size size) {
  return make_image(size, [&](int x, int y, int channel) {
    const std::int64_t at = 3 * (y * size.width + x) + channel;
    return at * at / 977;
  });
}

inline std::vector<std::uint8_t> bytes_of(const Image& image) {
  return {image.pixels.get(), image.pixels.get() + image.size.width * image.size.height * 3};
}

inline std::string xml_object(std::string_view name, const Rect& box = {11, 6, 30, 20}, std::string_view more = "") {
  return fmt::format(
      "<object>{}<name>{}</name><bndbox><ymax>{}</ymax><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax></bndbox></object>",
      more, name, box.y1, box.x0, box.y0, box.x1);
}

inline Source voc_source(const fs::path& root, const std::string& list = "") {
  return {root / "Annotations", root / "JPEGImages", list.empty() ? "" : root / "ImageSets/Main" / list};
}

inline int count_objects(const Dataset& dataset) {
  std::size_t count = 0;
  for (const ImageRecord& record : dataset.images) count += record.objects.size();
  return static_cast<int>(count);
}

inline std::string repeated(std::string_view text, int times, std::string_view between = "") {
  std::string all(text);
  for (int i = 1; i < times; ++i) all.append(between).append(text);
  return all;
}

}  // namespace cairn::test
