#pragma once

// What each format's own library is asked. OpenCV hides their warnings or prints them, and misses some orientations.

#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <opencv2/core/mat.hpp>

#include "data/image/image.h"

namespace cairn {

inline constexpr const char* kCutShort = "the image is truncated or damaged";

// An unsigned number of `size` bytes, or 0 past the end.
std::int64_t number_at(std::string_view bytes, std::int64_t at, int size, bool big_endian = true);

// An image's bytes, on disk or in memory. Going past their end is an InputError, and a failed read a StorageError.
class ImageFile {
 public:
  explicit ImageFile(const fs::path& path, Page page = {});
  // Of bytes that outlive it.
  explicit ImageFile(std::span<const char> bytes);

  std::int64_t size() const { return size_; }
  std::int64_t position() const { return position_; }
  Page page() const { return page_; }

  void seek(std::int64_t position);
  void read(void* out, std::int64_t count);
  std::string take(std::int64_t count);
  std::int64_t take_number(int size) { return number_at(take(size), 0, size); }
  // At most `count` bytes from the start.
  std::string head(std::int64_t count);
  std::string whole() { return head(size_); }

 private:
  std::int64_t size_ = 0;
  std::unique_ptr<std::istream> stream_;
  std::int64_t position_ = 0;
  Page page_;
};

// Which numbers a decoder gives. Alpha is never among them.
enum class Samples {
  colours,     // at the file's own depth
  high_bytes,  // the same, but 16 bits are cut to 8, where release 0.2.0 did so
  labels,      // as they are stored: a palette's indices, and 1, 2 or 4 bits unscaled
};

struct Codec {
  bool (*recognises)(std::string_view head);
  // Decodes no pixel, but refuses a file that is cut short or past the limits.
  ImageHeader (*read_header)(ImageFile&);
  // Grey or RGB, not yet upright. Damage is an InputError.
  cv::Mat (*decode)(ImageFile&, Samples);
};

extern const Codec kJpeg;
extern const Codec kPng;
extern const Codec kTiff;
extern const Codec kWebp;

// From 1 to 8, as Pillow finds it: XMP counts only where EXIF has no such tag.
int orientation_of(std::string_view exif, std::string_view xmp);
int orientation_of(std::optional<std::int64_t> tag, std::string_view xmp);

// What a zlib stream holds. Nothing if it is damaged, or holds more than `most` bytes.
std::optional<std::string> inflated(std::string_view stream, std::size_t most);

}  // namespace cairn
