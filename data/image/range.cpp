#include "data/image/range.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include <opencv2/core.hpp>

#include "data/image/image.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// Content that gets less of a range than this is as good as hidden.
constexpr double kLeastShare = 1.0 / 12;

struct Interval {
  double low = 0;
  double high = 0;

  double span() const { return high - low; }
};

// Finite values, from all over the image and from every channel.
std::vector<double> sample_values(const cv::Mat& pixels) {
  constexpr std::size_t kMostValues = 1 << 17;
  const cv::Mat plane = pixels.reshape(1);
  std::size_t step = plane.total() / kMostValues + 1;
  while (std::gcd(step, plane.cols) != 1) ++step;
  std::vector<double> values;
  cv::Mat_<double> row;
  std::size_t x = 0;
  for (int y = 0; y < plane.rows; ++y, x -= plane.cols) {
    plane.row(y).convertTo(row, CV_64F);
    for (; x < row.total(); x += step) {
      if (const double value = row(static_cast<int>(x)); std::abs(value) < 1e300) values.push_back(value);
    }
  }
  return values;
}

// What is written where nothing was measured, as in a border or outside a mask.
bool is_fill_value(double value) {
  return std::ranges::contains(std::array{0, 32767, 65535, -9999, -32767, -32768}, value) || std::abs(value) > 1e37 ||
         std::abs(value) == 0x1p31 || value == 0x1p31 - 1 || value == 0x1p32 - 1;
}

// The middle 99% of the values.
Interval middle_of(std::span<double> values) {
  const auto ranked = [&](std::size_t rank) {
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
    return values[rank];
  };
  return {ranked(values.size() / 200), ranked(values.size() - 1 - values.size() / 200)};
}

// Where an image's content lies. Hot pixels and fill values count only if they are near the rest.
Interval content_of(std::vector<double> values) {
  if (values.empty()) return {};
  const auto [least, most] = std::ranges::minmax(values);
  const auto is_fill = [&](double value) { return (value == least || value == most) && is_fill_value(value); };
  const std::span<double> measured(values.begin(), std::ranges::partition(values, std::not_fn(is_fill)).begin());
  Interval middle = middle_of(measured.empty() ? values : measured);
  if (middle.span() == 0) middle = middle_of(values);
  if (middle.span() == 0) {
    // Small objects on an even ground.
    const double ground = middle.low;
    const std::span<double> rest = std::ranges::partition(values, [&](double value) { return value == ground; });
    if (!rest.empty()) middle = middle_of(rest);
    return {std::min(middle.low, ground), std::max(middle.high, ground)};
  }
  // Fill stays apart from the content's own extremes.
  const double margin = middle.span() / 4;
  Interval content{is_fill(least) ? std::max(least, middle.low - margin) : middle.low,
                   is_fill(most) ? std::min(most, middle.high + margin) : middle.high};
  for (const double value : values) {
    if (value < middle.low - middle.span() || value > middle.high + middle.span()) continue;
    content = {std::min(content.low, value), std::max(content.high, value)};
  }
  return content;
}

// Content that fills half of what a sensor or a program gives keeps that scale, and so its brightness.
Interval range_for(Interval content) {
  for (const double top : {1, 255, 1023, 4095, 16383, 65535}) {
    if (content.low >= 0 && content.high <= top && content.span() >= top / 2) return {0, top};
  }
  if (content.span() > 0) return content;
  return {0, content.high <= 1 ? 1.0 : 65535.0};
}

struct DeepImage {
  fs::path path;
  Interval content;
  std::vector<double> outliers;  // hot pixels, or small objects
  int depth = 0;

  bool is_hidden_by(Interval range) const {
    constexpr int kLeastObject = 9;
    const double least = kLeastShare * std::max(range.span(), content.span());
    const auto stands_out = [&](double value) {
      return value >= range.low && value <= range.high && std::abs(value - content.low) >= least;
    };
    return std::min(content.high, range.high) - std::max(content.low, range.low) < least &&
           std::ranges::count_if(outliers, stands_out) < kLeastObject;
  }
};

struct DepthSample {
  std::size_t shallow = 0;
  std::vector<DeepImage> deep;  // without those that have one value all over
};

// Of images spread evenly over the list.
DepthSample sample_depths(std::span<const fs::path> images) {
  const std::size_t count = std::min<std::size_t>(images.size(), 48);
  DepthSample sample;
  for (std::size_t i = 0; i < count; ++i) {
    const fs::path& path = images[i * images.size() / count];
    try {
      if (!read_image_header(path).is_deep) {
        ++sample.shallow;
        continue;
      }
      const cv::Mat pixels = read_deep_image(path);
      std::vector<double> values = sample_values(pixels);
      const Interval content = content_of(values);
      std::erase_if(values, [&](double value) {
        return is_fill_value(value) || (value >= content.low && value <= content.high);
      });
      if (content.span() > 0) sample.deep.push_back({path, content, values, pixels.depth()});
    } catch (const StorageError&) {
      throw;  // the answer must not depend on the moment
    } catch (const InputError&) {
      continue;  // whoever needs the image will say so
    }
  }
  return sample;
}

}  // namespace

cv::Mat to_eight_bits(const cv::Mat& pixels, const PixelRange& range) {
  if (pixels.depth() == CV_8U) return pixels;
  const bool is_cut = range.keeps_high_bytes() && pixels.depth() == CV_16U;
  const Interval shown = range.kind == PixelRange::Kind::fixed ? Interval{range.low, range.high}
                         : is_cut                              ? Interval{127.5, 127.5 + 255 * 256}
                                                               : range_for(content_of(sample_values(pixels)));
  const double scale = 255 / shown.span();
  cv::Mat bytes(pixels.size(), CV_8UC(pixels.channels()));
  cv::Mat row;
  // OpenCV's own scaling rounds differently on different processors, and turns infinity into 0.
  for (int y = 0; y < pixels.rows; ++y) {
    pixels.row(y).convertTo(row, CV_64F);
    const std::span values(row.ptr<double>(), row.total() * row.channels());
    std::ranges::transform(values, bytes.ptr(y), [&](double value) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and lround would not vectorise
      return static_cast<std::uint8_t>(std::min(std::max(0.0, (value - shown.low) * scale), 255.0) + 0.5);
    });
  }
  return bytes;
}

PixelRange measure_range(std::span<const fs::path> images) {
  const auto [shallow, deep] = sample_depths(images);
  if (deep.empty()) return {PixelRange::Kind::eight_bit};
  Interval all = deep.front().content;
  for (const DeepImage& image : deep) {
    all = {std::min(all.low, image.content.low), std::max(all.high, image.content.high)};
  }
  const Interval range = range_for(all);
  const std::size_t hidden =
      std::ranges::count_if(deep, [&](const DeepImage& image) { return image.is_hidden_by(range); });
  if (shallow > deep.size() || 10 * hidden > deep.size()) return kOwnRange;
  return {PixelRange::Kind::fixed, range.low, range.high};
}

fs::path find_hidden_image(std::span<const fs::path> images, const PixelRange& range) {
  const bool is_fixed = range.kind == PixelRange::Kind::fixed;
  if (!is_fixed && !range.keeps_high_bytes()) return {};
  const Interval shown = is_fixed ? Interval{range.low, range.high} : Interval{0, 65535};
  for (const DeepImage& image : sample_depths(images).deep) {
    if ((is_fixed || image.depth == CV_16U) && image.is_hidden_by(shown)) return image.path;
  }
  return {};
}

}  // namespace cairn
