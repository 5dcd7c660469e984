#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"
#include "data/image.h"
#include "tests/support/files.h"

// Where a test's answer comes from a Python library, that library was given the same numbers from Dice.
namespace cairn::test {

// The "minimal standard" generator: state = state * 48271 % (2^31 - 1), from 1.
class Dice {
 public:
  int operator()(int sides) { return static_cast<int>((state_ = state_ * 48271 % 2147483647) % sides); }

 private:
  std::int64_t state_ = 1;
};

// FNV-1a.
template <class Bytes>
std::uint32_t digest(const Bytes& bytes) {
  std::uint32_t hash = 2166136261U;
  for (const auto byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 16777619U;
  return hash;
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

inline std::vector<std::uint8_t> bytes_of(const Image& image) {
  return {image.pixels.get(), image.pixels.get() + image.size.width * image.size.height * 3};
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
