#include "data/image/codec.h"

#include <fstream>
#include <spanstream>
#include <sstream>

#include <libdeflate.h>

#include "data/image/embedded.h"
#include "data/limits.h"
#include "data/text.h"

namespace cairn {
namespace {

// EXIF data is a TIFF file, whose first directory has entries of 12 bytes: tag, type, count and value.
std::optional<std::int64_t> orientation_tag(std::string_view tiff) {
  constexpr int kOrientation = 0x112;
  constexpr int kLong = 4;
  constexpr int kSignedLong = 9;
  while (tiff.starts_with(std::string_view("Exif\0\0", 6))) tiff.remove_prefix(6);
  if (!tiff.starts_with("MM") && !tiff.starts_with("II")) return {};
  const auto number = [&](std::int64_t at, int size) { return number_at(tiff, at, size, tiff[0] == 'M'); };
  const std::int64_t directory = number(4, 4);
  std::optional<std::int64_t> tag;
  for (std::int64_t i = 0; i < number(directory, 2); ++i) {
    const std::int64_t entry = directory + 2 + 12 * i;
    const std::int64_t type = number(entry + 2, 2);
    if (number(entry, 2) == kOrientation) tag = number(entry + 8, type == kLong || type == kSignedLong ? 4 : 2);
  }
  return tag;
}

// XMP may spell a property as an attribute or as an element.
std::optional<std::int64_t> orientation_property(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (std::size_t at = 0; (at = xmp.find(kName)) != std::string_view::npos;) {
    xmp.remove_prefix(at + kName.size());
    const std::size_t digit = xmp.starts_with("=\"") ? 2 : xmp.starts_with('>') ? 1 : xmp.size();
    if (digit < xmp.size() && xmp[digit] >= '0' && xmp[digit] <= '9') return xmp[digit] - '0';
  }
  return {};
}

}  // namespace

std::int64_t number_at(std::string_view bytes, std::int64_t at, int size, bool big_endian) {
  if (at + size > std::ssize(bytes)) return 0;
  std::int64_t value = 0;
  for (int i = 0; i < size; ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

ImageFile::ImageFile(const fs::path& path, Page page) : page_(page) {
  std::error_code error;
  size_ = static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) fail_on_storage(path, "read", error);
  if (size_ > kMaxImageBytes) checked_file_size(path, kMaxImageBytes);  // which refuses it
  if (has_extension(path, ".json")) {
    std::string bytes = embedded_image(path);
    size_ = std::ssize(bytes);
    stream_ = std::make_unique<std::istringstream>(std::move(bytes));
    return;
  }
  stream_ = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*stream_) fail_on_storage(path, "read");
}

ImageFile::ImageFile(std::span<const char> bytes)
    : size_(std::ssize(bytes)), stream_(std::make_unique<std::ispanstream>(bytes)) {}

void ImageFile::seek(std::int64_t position) {
  if (position < 0 || position > size_) reject(kCutShort);
  if (position != position_) stream_->seekg(position_ = position);
}

void ImageFile::read(void* out, std::int64_t count) {
  if (count > size_ - position_) reject(kCutShort);
  if (!stream_->read(static_cast<char*>(out), count)) throw StorageError("cannot read the image");
  position_ += count;
}

std::string ImageFile::take(std::int64_t count) {
  if (count < 0 || count > size_ - position_) reject(kCutShort);
  std::string bytes(count, '\0');
  read(bytes.data(), count);
  return bytes;
}

std::string ImageFile::head(std::int64_t count) {
  seek(0);
  return take(std::min(count, size_));
}

int orientation_of(std::string_view exif, std::string_view xmp) { return orientation_of(orientation_tag(exif), xmp); }

int orientation_of(std::optional<std::int64_t> tag, std::string_view xmp) {
  const std::int64_t value = tag ? *tag : orientation_property(xmp).value_or(1);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

std::optional<std::string> inflated(std::string_view stream, std::size_t most) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::string bytes;
  libdeflate_result result{};
  bytes.resize_and_overwrite(most, [&](char* out, std::size_t) {
    std::size_t size = 0;
    result = libdeflate_zlib_decompress(inflater.get(), stream.data(), stream.size(), out, most, &size);
    return result == LIBDEFLATE_SUCCESS ? size : 0;
  });
  return result == LIBDEFLATE_SUCCESS ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace cairn
