#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <exception>
#include <utility>
#include <vector>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <tiffio.h>

#include "data/errors.h"
#include "data/image/codec.h"
#include "data/limits.h"

namespace cairn {
namespace {

// libtiff on one page of an ImageFile. It prints nothing: its complaints are kept for require().
class Tiff {
 public:
  explicit Tiff(ImageFile& file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    const auto size = [](thandle_t self) -> toff_t { return static_cast<Tiff*>(self)->file_.size(); };
    const auto close = [](thandle_t) { return 0; };
    const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    tiff_.reset(TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr, options.get()));
    if (tiff_ && file.page().offset != 0 && !TIFFSetSubDirectory(get(), file.page().offset)) tiff_.reset();
    if (tiff_) complaint_.clear();  // of tags that it has passed over
    require(tiff_ != nullptr);
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;

  TIFF* get() const { return tiff_.get(); }
  ImageFile& file() const { return file_; }

  // Its value, its default, or else zero.
  template <class Value = std::uint16_t>
  Value tag(std::uint32_t name) const {
    Value value{};
    TIFFGetFieldDefaulted(get(), name, &value);
    return value;
  }

  Size size() const {
    return checked_size(tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), tag<std::uint32_t>(TIFFTAG_IMAGELENGTH));
  }

  // A block is a strip or a tile.
  std::uint32_t blocks() const { return TIFFIsTiled(get()) ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get()); }
  std::int64_t block_bytes() const { return TIFFIsTiled(get()) ? TIFFTileSize(get()) : TIFFStripSize(get()); }

  void require(bool succeeded) const {
    if (failed_read_) std::rethrow_exception(failed_read_);
    if (!complaint_.empty()) reject("the image is damaged, or of a kind that is not read: {}", complaint_);
    if (!succeeded) reject(kCutShort);
  }

 private:
  static tmsize_t read(thandle_t handle, void* out, tmsize_t count) {
    Tiff& self = *static_cast<Tiff*>(handle);
    if (std::cmp_greater_equal(self.position_, self.file_.size())) return 0;
    try {
      self.file_.seek(static_cast<std::int64_t>(self.position_));
      count = std::min(count, self.file_.size() - self.file_.position());
      self.file_.read(out, count);
    } catch (const InputError&) {
      self.failed_read_ = std::current_exception();
      return -1;
    }
    self.position_ += count;
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    Tiff& self = *static_cast<Tiff*>(handle);
    return self.position_ = offset + (whence == SEEK_CUR ? self.position_ : whence == SEEK_END ? self.file_.size() : 0);
  }

  [[gnu::format(printf, 1, 0)]] static std::string text_of(const char* format, va_list values) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    return text.data();
  }

  [[gnu::format(printf, 4, 0)]] static int on_error(TIFF*, void* self, const char*, const char* format,
                                                    va_list values) {
    std::string& complaint = static_cast<Tiff*>(self)->complaint_;
    if (complaint.empty()) complaint = text_of(format, values);
    return 1;
  }

  // The decoders of JPEG, PackBits and fax data only warn of damage, and go on.
  [[gnu::format(printf, 4, 0)]] static int on_warning(TIFF*, void* self, const char* module, const char* format,
                                                      va_list values) {
    const std::string_view decoder = module ? module : "";
    const std::string text = text_of(format, values);
    const bool is_damage = decoder == "JPEGLib" ? text.starts_with("Corrupt") || text.starts_with("Premature")
                                                : decoder == "PackBitsDecode" || decoder.starts_with("Fax");
    if (is_damage) static_cast<Tiff*>(self)->complaint_ = text;
    return 1;
  }

  ImageFile& file_;
  toff_t position_ = 0;
  std::string complaint_;
  std::exception_ptr failed_read_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

// Whether its samples are grey levels or RGB, as opposed to indices, inks or another colour space.
bool holds_light(const Tiff& tiff) { return tiff.tag(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_RGB; }

bool holds_deep_light(const Tiff& tiff) {
  return holds_light(tiff) &&
         (tiff.tag(TIFFTAG_BITSPERSAMPLE) > 8 || tiff.tag(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT);
}

ImageHeader read_tiff_header(ImageFile& file) {
  const Tiff tiff(file);
  const Size size = tiff.size();
  constexpr std::int64_t kMostBytesInPixel = 1024;
  constexpr std::int64_t kMostPadding = 64 << 20;
  if (tiff.block_bytes() > kMostBytesInPixel * size.width * size.height + kMostPadding) {
    reject("its tiles are far larger than the image");
  }
  const auto end = static_cast<std::uint64_t>(file.size());
  for (std::uint32_t block = 0; block < tiff.blocks(); ++block) {
    const std::uint64_t start = TIFFGetStrileOffset(tiff.get(), block);
    if (start > end || TIFFGetStrileByteCount(tiff.get(), block) > end - start) reject(kCutShort);
  }
  std::uint16_t orientation = 0;
  const bool has_orientation = TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &orientation);
  std::uint32_t xmp_size = 0;
  const char* xmp = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_XMLPACKET, &xmp_size, &xmp);
  return {size,
          orientation_of(has_orientation ? std::optional<std::int64_t>(orientation) : std::nullopt, {xmp, xmp_size}),
          holds_deep_light(tiff)};
}

// libtiff stops inflating once it has enough, which damage can bring about before the checksum is reached.
void verify_checksums(const Tiff& tiff) {
  const int compression = tiff.tag(TIFFTAG_COMPRESSION);
  if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE) return;
  for (std::uint32_t block = 0; block < tiff.blocks(); ++block) {
    tiff.file().seek(static_cast<std::int64_t>(TIFFGetStrileOffset(tiff.get(), block)));
    std::string stream = tiff.file().take(static_cast<std::int64_t>(TIFFGetStrileByteCount(tiff.get(), block)));
    if (tiff.tag(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) {
      TIFFReverseBits(reinterpret_cast<std::uint8_t*>(stream.data()), std::ssize(stream));
    }
    // Some writers pad a strip.
    if (!inflated(stream, 2 * tiff.block_bytes())) reject("the image is damaged: a checksum does not match");
  }
}

// libtiff's own conversion, which knows palettes, inks and YCbCr.
cv::Mat read_rgb(const Tiff& tiff) {
  std::uint16_t extras = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const bool is_premultiplied = extras > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  // It would multiply the colours by any other alpha.
  std::vector<std::uint16_t> associated(extras, EXTRASAMPLE_ASSOCALPHA);
  if (extras > 0) TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, extras, associated.data());

  const Size size = tiff.size();
  cv::Mat pixels(size.height, size.width, CV_8UC4, cv::Scalar());
  tiff.require(TIFFReadRGBAImageOriented(tiff.get(), size.width, size.height, pixels.ptr<std::uint32_t>(),
                                         tiff.tag(TIFFTAG_ORIENTATION), 1));
  if (is_premultiplied) cv::cvtColor(pixels, pixels, cv::COLOR_mRGBA2RGBA);
  cv::cvtColor(pixels, pixels, cv::COLOR_RGBA2RGB);
  return pixels;
}

// The numbers of one row of a block.
class RowReader {
 public:
  explicit RowReader(const Tiff& tiff)
      : bits_(tiff.tag(TIFFTAG_BITSPERSAMPLE)), format_(tiff.tag(TIFFTAG_SAMPLEFORMAT)) {
    const bool is_whole = bits_ == 16 || bits_ == 32 || bits_ == 64;
    if (format_ == SAMPLEFORMAT_IEEEFP ? !is_whole
        : format_ == SAMPLEFORMAT_INT  ? !is_whole && bits_ != 8
                                       : format_ > SAMPLEFORMAT_VOID || (!is_whole && bits_ > 16)) {
      reject("samples of {} bits in TIFF's format {} are not read", bits_, format_);
    }
  }

  // The least of OpenCV's that holds them.
  int depth() const {
    if (format_ == SAMPLEFORMAT_IEEEFP) return bits_ == 64 ? CV_64F : CV_32F;
    if (format_ == SAMPLEFORMAT_INT) return bits_ <= 16 ? CV_16S : bits_ == 32 ? CV_32S : CV_64F;
    return bits_ <= 8 ? CV_8U : bits_ <= 16 ? CV_16U : CV_64F;
  }

  double at(const std::uint8_t* row, std::int64_t index) const {
    if (format_ == SAMPLEFORMAT_IEEEFP) return whole<cv::float16_t, float, double>(row, index);
    if (format_ == SAMPLEFORMAT_INT) {
      return bits_ == 8 ? value<std::int8_t>(row, index) : whole<std::int16_t, std::int32_t, std::int64_t>(row, index);
    }
    if (bits_ >= 16) return whole<std::uint16_t, std::uint32_t, std::uint64_t>(row, index);
    int packed = 0;  // from the highest bit down
    for (std::int64_t bit = index * bits_; bit < (index + 1) * bits_; ++bit) {
      packed = packed << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    }
    return packed;
  }

 private:
  template <class Value>
  static double value(const std::uint8_t* row, std::int64_t index) {
    return static_cast<double>(reinterpret_cast<const Value*>(row)[index]);
  }

  template <class Of16, class Of32, class Of64>
  double whole(const std::uint8_t* row, std::int64_t index) const {
    return bits_ == 16 ? value<Of16>(row, index) : bits_ == 32 ? value<Of32>(row, index) : value<Of64>(row, index);
  }

  int bits_;
  int format_;
};

// The first sample of each pixel, or the first three of RGB, as they are stored.
cv::Mat read_samples(const Tiff& tiff) {
  const RowReader numbers(tiff);
  const Size size = tiff.size();
  const bool is_tiled = TIFFIsTiled(tiff.get());
  const int stored = tiff.tag(TIFFTAG_SAMPLESPERPIXEL);
  const int channels = tiff.tag(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB && stored >= 3 ? 3 : 1;
  const bool is_planar = tiff.tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const auto side = [&](std::uint32_t name, int most) {
    return static_cast<int>(std::clamp<std::uint32_t>(tiff.tag<std::uint32_t>(name), 1, most));
  };
  const Size block = is_tiled ? Size{side(TIFFTAG_TILEWIDTH, size.width), side(TIFFTAG_TILELENGTH, size.height)}
                              : Size{size.width, side(TIFFTAG_ROWSPERSTRIP, size.height)};
  const std::int64_t row_bytes = is_tiled ? TIFFTileRowSize(tiff.get()) : TIFFScanlineSize(tiff.get());
  std::vector<std::uint8_t> bytes(tiff.block_bytes());
  cv::Mat pixels(size.height, size.width, CV_MAKETYPE(numbers.depth(), channels));

  for (int top = 0; top < size.height; top += block.height) {
    for (int left = 0; left < size.width; left += block.width) {
      const cv::Mat part = pixels(cv::Rect(left, top, block.width, block.height) & cv::Rect({}, pixels.size()));
      cv::Mat_<double> row(part.cols, 1);
      std::vector<cv::Mat> planes(channels);
      for (int channel = 0; channel < channels; ++channel) {
        if (is_planar || channel == 0) {
          const auto plane = static_cast<std::uint16_t>(channel);
          const std::int64_t read =
              is_tiled ? TIFFReadTile(tiff.get(), bytes.data(), left, top, 0, plane)
                       : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), top, plane), bytes.data(), -1);
          tiff.require(row_bytes > 0 && read >= part.rows * row_bytes);
        }
        planes[channel].create(part.size(), part.depth());
        for (int y = 0; y < part.rows; ++y) {
          for (int x = 0; x < part.cols; ++x) {
            row(x) = numbers.at(&bytes[y * row_bytes], is_planar ? x : std::int64_t{x} * stored + channel);
          }
          row.reshape(1, 1).convertTo(planes[channel].row(y), part.depth());
        }
      }
      cv::merge(planes, part);
    }
  }
  return pixels;
}

cv::Mat decode_tiff(ImageFile& file, Samples samples) {
  const Tiff tiff(file);
  verify_checksums(tiff);
  const int photometric = tiff.tag(TIFFTAG_PHOTOMETRIC);
  const int bits = tiff.tag(TIFFTAG_BITSPERSAMPLE);
  const int format = tiff.tag(TIFFTAG_SAMPLEFORMAT);
  if (samples == Samples::labels && (holds_light(tiff) || photometric == PHOTOMETRIC_PALETTE)) {
    return read_samples(tiff);
  }
  const bool is_cut = samples == Samples::high_bytes && (bits == 8 || bits == 16) && format != SAMPLEFORMAT_IEEEFP;
  if (is_cut || !holds_deep_light(tiff)) return read_rgb(tiff);
  cv::Mat pixels = read_samples(tiff);
  if (photometric == PHOTOMETRIC_MINISWHITE) {
    pixels.convertTo(pixels, -1, -1, pixels.depth() == CV_16U ? (1 << bits) - 1 : -1);
  }
  return pixels;
}

bool is_tiff(std::string_view head) {
  const std::int64_t version = number_at(head, 2, 2, head.starts_with("MM"));
  return (head.starts_with("MM") || head.starts_with("II")) &&
         (version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG);
}

}  // namespace

const Codec kTiff{is_tiff, read_tiff_header, decode_tiff};

std::vector<Page> list_pages(const fs::path& path) {
  ImageFile file(path);
  std::vector<Page> pages(1);
  with_place([&] { return path.string(); },
             [&] {
               if (!is_tiff(file.head(4))) return;
               const Tiff tiff(file);
               while (!TIFFLastDirectory(tiff.get())) {
                 const int number = pages.back().number + 1;
                 if (!TIFFReadDirectory(tiff.get())) {
                   pages.push_back({number, static_cast<std::uint64_t>(file.size())});  // reading it will say so
                   return;
                 }
                 if (tiff.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) continue;
                 pages.push_back({number, TIFFCurrentDirOffset(tiff.get())});
               }
             });
  return pages;
}

}  // namespace cairn
