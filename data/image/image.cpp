#include "data/image/image.h"

#include <array>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "data/errors.h"
#include "data/image/image_header.h"
#include "data/limits.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

cv::Mat decode_image(std::string bytes, int flags) {
  if (bytes.empty()) reject("the file is empty");
  cv::Mat pixels;
  try {
    pixels = cv::imdecode(cv::Mat(1, static_cast<int>(bytes.size()), CV_8U, bytes.data()), flags);
  } catch (const cv::Exception& error) {
    reject("cannot decode the image: {}", error.err);
  }
  if (pixels.type() != CV_8UC3 || pixels.empty()) {
    reject("the file is damaged, or is not a JPEG, PNG, BMP, TIFF, WebP or PNM image");
  }
  checked_size(pixels.cols, pixels.rows);
  return pixels;
}

void turn_upright(cv::Mat& pixels, const ImageHeader& header) {
  if (header.is_transposed()) pixels = pixels.t();
  // Orientations 1 to 4, and 5 to 8 once transposed, are: upright, mirrored, turned by half, and upside down.
  const int flips = (header.orientation - 1) % 4;
  if (flips == 1 || flips == 2) cv::flip(pixels, pixels, 1);
  if (flips == 2 || flips == 3) cv::flip(pixels, pixels, 0);
}

}  // namespace

void swap_red_and_blue(const Image& image) {
  const std::uint8_t* end = image.pixels.get() + std::size_t{3} * image.size.width * image.size.height;
  for (std::uint8_t* pixel = image.pixels.get(); pixel != end; pixel += 3) std::swap(pixel[0], pixel[2]);
}

Image read_image(const fs::path& path, ChannelOrder order) {
  std::string bytes = read_file(path);
  const std::optional<ImageHeader> header = read_image_header(path);
  const int flags = cv::IMREAD_COLOR | (header ? cv::IMREAD_IGNORE_ORIENTATION : 0);
  const auto pixels = std::make_shared<cv::Mat>(
      with_place([&] { return path.string(); }, [&] { return decode_image(std::move(bytes), flags); }));
  if (header) turn_upright(*pixels, *header);
  Image image{{pixels->cols, pixels->rows}, {pixels, pixels->data}};
  if (order == ChannelOrder::rgb) swap_red_and_blue(image);
  return image;
}

Size read_image_size(const fs::path& path) {
  const std::optional<ImageHeader> header = read_image_header(path);
  return header ? header->upright() : read_image(path, ChannelOrder::bgr).size;
}

std::string encode_image(const fs::path& name, const Image& image) {
  cv::Mat pixels(image.size.height, image.size.width, CV_8UC3, image.pixels.get());
  const std::string extension = lower_case(name.extension().string());
  std::vector<std::uint8_t> bytes;
  try {
    if (extension == ".pgm") cv::cvtColor(pixels, pixels, cv::COLOR_BGR2GRAY);
    if (!cv::imencode(extension == ".jfif" ? ".jpg" : extension, pixels, bytes)) {
      reject("{}: cannot encode the image", name.string());
    }
  } catch (const cv::Exception& error) {
    reject("{}: cannot encode the image: {}", name.string(), error.err);
  }
  return {bytes.begin(), bytes.end()};
}

void write_image(const fs::path& path, const Image& image) { write_file(path, encode_image(path, image)); }

Size size_of_own_jpeg(const fs::path& path) {
  constexpr std::size_t kSettings = 158;  // the bytes of the JFIF segment and both quantisation tables
  std::array<std::uint8_t, 3> pixel{};
  if (!encode_image("own.jpg", Image::view({1, 1}, pixel.data())).starts_with(read_head(path, kSettings))) return {};
  try {
    return read_image_size(path);
  } catch (const InputError&) {
    return {};
  }
}

bool has_image_extension(const fs::path& path) {
  static constexpr std::array<std::string_view, 11> kExtensions = {".jpg",  ".jpeg", ".jpe", ".jfif", ".png", ".bmp",
                                                                   ".webp", ".tiff", ".tif", ".ppm",  ".pgm"};
  return std::ranges::contains(kExtensions, lower_case(path.extension().string()));
}

std::string image_stem(const fs::path& path) {
  return (has_image_extension(path) ? path.stem() : path.filename()).string();
}

std::vector<fs::path> list_images(const std::vector<fs::path>& paths) {
  std::vector<fs::path> images;
  for (const fs::path& path : paths) {
    try {
      if (!fs::exists(path)) reject("{}: no such file or folder", path.string());
      if (!fs::is_directory(path)) {
        images.push_back(path);
        continue;
      }
      const auto first = std::ssize(images);
      for (fs::recursive_directory_iterator entry(path), end; entry != end; ++entry) {
        if (is_hidden(entry->path())) {
          entry.disable_recursion_pending();
        } else if (has_image_extension(entry->path()) && !entry->is_directory()) {
          images.push_back(entry->path());
        }
      }
      std::sort(images.begin() + first, images.end());
    } catch (const fs::filesystem_error& error) {
      reject("{}: cannot read: {}", path.string(), error.code().message());
    }
  }
  return images;
}

}  // namespace cairn
