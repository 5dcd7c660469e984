#pragma once

#include <cstdint>

#include "data/geometry.h"
#include "engine/io/error.h"
#include "engine/io/file.h"

// The largest input that is read. docs/data.md lists these figures.
namespace cairn {

inline constexpr std::int64_t kMaxJsonBytes = std::int64_t{16} << 30;
inline constexpr std::int64_t kMaxJsonItemBytes = 64 << 20;
inline constexpr int kMaxJsonDepth = 100;
inline constexpr std::int64_t kMaxXmlBytes = 64 << 20;
inline constexpr std::int64_t kMaxLabelBytes = 64 << 20;  // of one image's YOLO file
inline constexpr std::int64_t kMaxNamesBytes = 4 << 20;
inline constexpr std::int64_t kMaxListBytes = 1 << 30;
inline constexpr std::int64_t kMaxImageBytes = 1 << 30;
inline constexpr std::int64_t kMaxImagePixels = 1 << 30;  // OpenCV's own limit
inline constexpr int kMaxPathBytes = 4096;
inline constexpr int kMaxImageSide = 65535;
inline constexpr int kMaxClasses = 100'000;  // in YOLO's files
inline constexpr int kMaxObjectsInImage = 50'000;
inline constexpr int kMaxPointsInObject = 100'000;
inline constexpr int kMaxPosePoints = 1000;  // keypoints, or DensePose points, of an object
inline constexpr int kMaxPointsInMicroBatch = 1 << 27;
inline constexpr double kMaxCoordinate = 1e6;  // a float still resolves a fifth of a pixel there

// Input past a limit is refused, where another mistake in one object only leaves that out.
class LimitError : public InputError {
 public:
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void reject_past_limit(fmt::format_string<Args...> message, Args&&... args) {
  throw LimitError(fmt::format(message, std::forward<Args>(args)...));
}

// Refuses a missing file, or one past the limit, without reading it.
inline std::int64_t checked_file_size(const fs::path& path, std::int64_t limit) {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) reject("{}: cannot read: {}", path.string(), error.message());
  if (size > limit) reject("{}: the file is larger than the limit of {} MiB", path.string(), limit >> 20);
  return size;
}

inline std::string read_file(const fs::path& path, std::int64_t limit) {
  checked_file_size(path, limit);
  return read_file(path);
}

// A size with a side of 0 is not known, and becomes Size{}.
inline Size checked_size(double width, double height) {
  if (std::min(width, height) < 0) reject("the size {}x{} is negative", width, height);
  if (std::max(width, height) > kMaxImageSide || width * height > kMaxImagePixels) {
    reject_past_limit("the size {}x{} is past the limit of {} pixels a side and {} in all", width, height,
                      kMaxImageSide, kMaxImagePixels);
  }
  if (std::min(width, height) < 1) return {};
  return {static_cast<int>(std::lround(width)), static_cast<int>(std::lround(height))};
}

inline double checked_coordinate(double value) {
  if (std::abs(value) > kMaxCoordinate)
    reject_past_limit("the coordinate {} is past the limit of {}", value, kMaxCoordinate);
  return value;
}

}  // namespace cairn
