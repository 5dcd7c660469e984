#include "data/image/image_header.h"

#include <fstream>

#include "data/errors.h"
#include "data/limits.h"
#include "data/text.h"
#include "engine/graph/portable.h"

namespace cairn {
namespace {

constexpr const char* kCutShort = "the image is truncated or damaged";

// An unsigned number of `size` bytes, or 0 past the end.
Index number_at(std::string_view bytes, Index at, int size, bool big_endian = true) {
  if (at + size > std::ssize(bytes)) return 0;
  Index value = 0;
  for (int i = 0; i < size; ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

// EXIF data is a TIFF file, whose first directory has entries of 12 bytes: tag, type, count and value.
int exif_orientation(std::string_view tiff) {
  constexpr Index kOrientationTag = 0x112;
  const auto number = [&](Index at, int size) { return number_at(tiff, at, size, tiff.starts_with("MM")); };
  const Index directory = number(4, 4);
  for (Index i = 0; i < number(directory, 2); ++i) {
    const Index entry = directory + 2 + 12 * i;
    const Index value = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

class HeaderReader {
 public:
  HeaderReader(const fs::path& path, Index size) : file_(path, std::ios::binary), size_(size) {
    if (!file_) throw StorageError("cannot open the image");
  }

  std::optional<ImageHeader> read() {
    const std::string signature = take(std::min<Index>(size_, 8));
    if (signature == "\x89PNG\r\n\x1A\n") return png();
    if (signature.starts_with("\xFF\xD8\xFF")) return jpeg();
    return std::nullopt;
  }

 private:
  // Segments are 0xFF, a marker and a length that counts itself. Decoders pass over stray bytes between them.
  ImageHeader jpeg() {
    constexpr Index kStartOfScan = 0xDA;
    constexpr Index kExif = 0xE1;
    seek(2);
    ImageHeader header;
    for (Index marker = 0; marker != kStartOfScan;) {
      while (take_number(1) != 0xFF) continue;
      while ((marker = take_number(1)) == 0xFF) continue;
      if (marker < 0xC0 || (marker >= 0xD0 && marker <= 0xD9)) continue;  // these have no length
      const std::string body = take(take_number(2) - 2);
      const bool is_frame = marker <= 0xCF && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
      if (is_frame) header.stored = checked_size(number_at(body, 3, 2), number_at(body, 1, 2));
      if (marker == kExif && body.starts_with(std::string_view("Exif\0\0", 6))) {
        header.orientation = exif_orientation(body.substr(6));
      }
    }
    require_end(header, "\xFF\xD9");
    return header;
  }

  // Chunks are a length, a type, a body and a checksum.
  ImageHeader png() {
    ImageHeader header;
    for (Index length = take_number(4);; length = take_number(4)) {
      const std::string type = take(4);
      if (type == "IDAT") break;
      const std::string body = take(length + 4);
      if (type == "IHDR") header.stored = checked_size(number_at(body, 0, 4), number_at(body, 4, 4));
      if (type == "eXIf") header.orientation = exif_orientation(body);
    }
    require_end(header, "IEND\xAE\x42\x60\x82");
    return header;
  }

  // The end marker is nearly always last, but some cameras append to the file.
  void require_end(const ImageHeader& header, std::string_view marker) {
    if (header.stored == Size{}) reject(kCutShort);
    const Index pixels = at_;
    seek(size_ - std::ssize(marker));
    if (take(std::ssize(marker)) == marker) return;
    seek(pixels);
    if (!take(size_ - pixels).contains(marker)) reject(kCutShort);
  }

  std::string take(Index count) {
    if (count < 0 || at_ + count > size_) reject(kCutShort);
    std::string bytes(count, '\0');
    if (!file_.read(bytes.data(), count)) throw StorageError("cannot read the image");
    at_ += count;
    return bytes;
  }

  Index take_number(int size) { return number_at(take(size), 0, size); }
  void seek(Index at) { file_.seekg(at_ = at); }

  std::ifstream file_;
  Index size_;
  Index at_ = 0;
};

}  // namespace

std::optional<ImageHeader> read_image_header(const fs::path& path) {
  const Index size = checked_file_size(path, kMaxImageBytes);
  return with_place([&] { return path.string(); }, [&] { return HeaderReader(path, size).read(); });
}

}  // namespace cairn
