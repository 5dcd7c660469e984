#pragma once

// Each parser that Cairn has of its own, as a function of any bytes. It may refuse them with an InputError; what it
// accepts must be sound. libFuzzer drives these, and so does tests/data/mutation_test.cpp.

#include <fstream>
#include <map>
#include <numeric>

#include "data/formats/format.h"
#include "data/image/codec.h"
#include "data/limits.h"
#include "engine/io/safetensors.h"

namespace cairn::fuzz {

inline void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

// Without write_file's wait for the disk.
inline fs::path put(const fs::path& path, std::string_view bytes) {
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline void require_sound(const Dataset& dataset) {
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      require(object.label >= 0 && object.label < std::ssize(dataset.classes), "a label is a class");
      require(std::isfinite(object.box.area()) && std::isfinite(object.area), "a box is finite");
      require(object.dropped || !object.box.empty(), "a box that is kept has an area");
      if (const auto* rle = std::get_if<Rle>(&object.mask)) {
        require(rle->size == record.size, "a mask has its image's size");
        require(area(*rle) <= bounding_box(*rle).area(), "a mask is inside its box");
      }
    }
  }
}

inline void read_rle(std::string_view bytes, const fs::path&) {
  Rle mask{{1, 1}, decode_counts(bytes)};
  require(decode_counts(encode_counts(mask.counts)) == mask.counts, "counts survive compression");
  const std::int64_t pixels = std::accumulate(mask.counts.begin(), mask.counts.end(), std::int64_t{0});
  if (pixels == 0 || pixels > 4096) return;
  for (int height = 2; height < 20; ++height) mask.size.height = pixels % height == 0 ? height : mask.size.height;
  mask.size.width = static_cast<int>(pixels / mask.size.height);
  const Polygon polygon = outline(mask);
  const Rle drawn = rasterise({&polygon, 1}, mask.size);
  require(area(drawn) == area(mask) && shared_area(drawn, mask) == area(mask), "an outline encloses its mask");
}

// The first line is the header, whose length is added here so that changes to it are not all refused alike.
inline void read_safetensors(std::string_view bytes, const fs::path& folder) {
  const std::uint64_t length = std::min(bytes.find('\n'), bytes.size());
  std::string whole(reinterpret_cast<const char*>(&length), sizeof length);
  const TensorFile file(put(folder / "tensors", whole.append(bytes).erase(sizeof length + length, 1)));
  for (const auto& [name, entry] : file.entries()) {
    require(entry.offset <= whole.size() && entry.bytes <= whole.size() - entry.offset, "a tensor is inside its file");
    const std::vector<float> values = file.floats(name);
    require(std::ssize(values) == element_count(entry.shape), "a tensor fills its shape");
  }
}

inline void read_coco_file(std::string_view bytes, const fs::path& folder) {
  require_sound(load_dataset({{put(folder / "coco.json", bytes)}}));
}

// The first line is a list of images, and the rest is a.xml.
inline void read_voc_folder(std::string_view bytes, const fs::path& folder) {
  const std::size_t end = std::min(bytes.find('\n'), bytes.size());
  put(folder / "a.xml", bytes.substr(std::min(end + 1, bytes.size())));
  require_sound(load_dataset({{folder, "", put(folder / "list.txt", bytes.substr(0, end))}}));
}

// The text up to the first blank line is each file that describes the set, and the rest labels a.pgm. `init` finds
// them.
inline void read_yolo_folder(std::string_view bytes, const fs::path& place) {
  const fs::path folder = place / "yolo";
  fs::create_directory(folder);
  const std::size_t end = std::min(bytes.find("\n\n"), bytes.size());
  put(folder / "a.pgm", "P5 3 2 255 pixels");
  put(folder / "a.txt", bytes.substr(end));
  for (const char* name : {"data.yaml", "obj.data", "obj.names", "train.txt"}) put(folder / name, bytes.substr(0, end));
  require_sound(load_dataset(discover_data(folder).train));
}

inline void read_labelme_folder(std::string_view bytes, const fs::path& place) {
  const fs::path folder = place / "labelme";
  fs::create_directory(folder);
  put(folder / "a.json", bytes);
  require_sound(load_dataset({{folder, bytes.contains("imageData") ? folder : ""}}));
}

// Each byte is a pixel, in rows of 8, and the file is a PGM whatever it is called.
inline void read_label_image_folder(std::string_view bytes, const fs::path& place) {
  const fs::path folder = place / "masks";
  fs::create_directory(folder);
  put(folder / "a.png", fmt::format("P5 8 {} 255 {}", bytes.size() / 8, bytes));
  const Dataset dataset = load_dataset({{folder}});
  require_sound(dataset);
  double covered = 0;
  for (const Object& object : dataset.images.at(0).objects) covered += object.area;
  const std::string_view pixels = bytes.substr(0, bytes.size() / 8 * 8);
  const auto set = std::ranges::count_if(pixels, [](char pixel) { return pixel != 0; });
  require(pixels.contains('\xFF') || covered == static_cast<double>(set), "each pixel that is set is in one object");
}

// The decoder is the judge of the header's size.
inline void read_image_file(std::string_view bytes, const fs::path&) {
  const auto is_of = [&](const Codec* codec) { return codec->recognises(bytes); };
  if (std::ranges::none_of(std::array{&kJpeg, &kPng, &kTiff, &kWebp}, is_of)) reject("it is for OpenCV to read");
  const ImageHeader header = decode_image_header(bytes);
  const Size size = header.upright();
  require(header.orientation >= 1 && header.orientation <= 8, "an orientation is one of EXIF's");
  require(size != Size{} && checked_size(size.width, size.height) == size, "a size is within the limits");
  if (size.width * size.height > 1 << 16) return;
  require(decode_image(bytes, ChannelOrder::bgr).size == size, "a header gives the size of the pixels");
}

// By the name of its folder of seeds. Each takes the bytes and a folder to work in.
using Target = void (*)(std::string_view, const fs::path&);
inline const std::map<std::string, Target> kTargets = {{"rle", read_rle},
                                                       {"safetensors", read_safetensors},
                                                       {"coco", read_coco_file},
                                                       {"voc", read_voc_folder},
                                                       {"yolo", read_yolo_folder},
                                                       {"labelme", read_labelme_folder},
                                                       {"label_image", read_label_image_folder},
                                                       {"image", read_image_file}};

inline bool accepts(Target target, std::string_view bytes, const fs::path& folder) {
  try {
    target(bytes, folder);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace cairn::fuzz
