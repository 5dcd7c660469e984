// Instance masks as label images: a PNG or TIFF for each image, in which each object has a value of its own.

#include <ranges>
#include <set>

#include <opencv2/core.hpp>

#include "data/formats/label_files.h"
#include "data/image/image.h"
#include "data/text.h"

namespace cairn {
namespace {

constexpr const char* kOnlyClass = "object";
constexpr std::array<std::string_view, 3> kLosslessExtensions = {".png", ".tif", ".tiff"};

bool is_lossless(const std::string& name) {
  return std::ranges::any_of(kLosslessExtensions, [&](auto extension) { return has_ending(name, extension); });
}

// What a_mask or mask_a may be the mask of: a, a_img and so on. Empty for a name without such a word.
std::vector<std::string> unmasked_names(const std::string& stem) {
  constexpr std::string_view kSeparators = "_-. ";
  const std::size_t start = stem.rfind('/') + 1;
  const std::string folder = stem.substr(0, start);
  const std::string name = stem.substr(start);
  const std::string lower = lower_case(name);
  const auto is_letter = [&](std::size_t at) { return at < lower.size() && lower[at] >= 'a' && lower[at] <= 'z'; };
  for (const std::string_view word :
       {"cp_masks", "masks", "mask", "labels", "label", "instances", "instance", "seg", "gt"}) {
    const std::size_t at = lower.ends_with(word) ? lower.size() - word.size() : 0;
    if (lower.compare(at, word.size(), word) != 0 || is_letter(at - 1) || is_letter(at + word.size())) continue;
    std::vector<std::string> names = {folder +
                                      std::string(trim(std::string(name).erase(at, word.size()), kSeparators))};
    for (const char* other : {"img", "image", "raw"})
      names.push_back(folder + std::string(name).replace(at, word.size(), other));
    return names;
  }
  return {};
}

// Most neighbours differ in a photograph, and are equal in a label image.
bool is_photograph(const cv::Mat& labels) {
  const cv::Mat upper = labels.rowRange(0, labels.rows - 1);
  const cv::Mat lower = labels.rowRange(1, labels.rows);
  return labels.total() > 256 && !upper.empty() &&
         2 * static_cast<std::size_t>(cv::countNonZero(upper != lower)) > upper.total();
}

std::map<int, Rle> read_masks(const fs::path& path, Size& size) {
  const cv::Mat labels = read_label_image(path);
  return with_place([&] { return path.string(); },
                    [&] {
                      if (const std::size_t pages = list_pages(path).size(); pages > 1) {
                        reject("it is a stack of {} pages; give each a file of its own", pages);
                      }
                      if (is_photograph(labels))
                        reject("it looks like a photograph; in a label image, each object has one value");
                      size = {labels.cols, labels.rows};
                      std::map<int, Rle> masks = masks_by_label({labels.ptr<int>(), labels.total()}, size);
                      // VOC and DAVIS paint the borders with 255, far above the objects' numbers.
                      if (masks.size() > 1 && masks.rbegin()->first == 255 && std::next(masks.rbegin())->first < 127)
                        masks.erase(255);
                      const auto is_most = [&](const Rle& mask) {
                        return 2 * area(mask) > static_cast<double>(labels.total());
                      };
                      if (masks.size() > 1 && static_cast<std::size_t>(cv::countNonZero(labels)) == labels.total() &&
                          std::ranges::any_of(masks | std::views::values, is_most)) {
                        reject("one value fills most of it and no pixel is 0, but the background must be 0");
                      }
                      return masks;
                    });
}

void add_mask(LabelFile& file, const std::string& place, Rle mask) {
  Object object{.box = bounding_box(mask), .area = area(mask), .mask = std::move(mask)};
  file.add(place, kOnlyClass, std::move(object));
}

std::optional<fs::path> find_masked_image(const ImageFolder& images, const fs::path& mask, const std::string& name) {
  std::vector<std::string> stems = unmasked_names(without_extension(name));
  stems.push_back(without_extension(name));
  for (const std::string& stem : stems) {
    std::error_code ignored;
    if (auto image = images.find_stem(stem); image && !fs::equivalent(*image, mask, ignored)) return image;
  }
  return std::nullopt;
}

// Where no mask has two values, they mark only what is an object, and each piece is one. Values that stand for classes
// are refused, as nothing parts their objects.
void part_objects(Dataset& dataset, const Source& source, Errors& errors) {
  const bool are_binary = std::ranges::all_of(dataset.images, [](auto& record) { return record.objects.size() <= 1; });
  std::vector<int> scattered(dataset.images.size());
  errors.attempt_each(dataset.images.size(), [&](std::size_t i) {
    ImageRecord& record = dataset.images[i];
    LabelFile parted;
    for (const Object& object : record.objects) {
      std::vector<Rle> pieces = connected_pieces(std::get<Rle>(object.mask));
      scattered[i] += std::ranges::all_of(pieces, [&](const Rle& piece) { return 2 * area(piece) < object.area; });
      if (!are_binary) continue;
      with_place([&] { return (source.annotations / record.id.text).string(); },
                 [&] {
                   for (Rle& piece : pieces) add_mask(parted, "", std::move(piece));
                 });
    }
    if (are_binary) record.objects = std::move(parted.record.objects);
  });
  const int count = std::ranges::fold_left(scattered, 0, std::plus());
  const auto total =
      std::ranges::distance(dataset.images | std::views::transform(&ImageRecord::objects) | std::views::join);
  if (are_binary || 3 * count <= total) return;
  reject(
      "{}: {} of {} values lie in scattered pieces. They may stand for classes, or for blurred edges, but each object "
      "needs a value of its own",
      source.annotations.string(), count, total);
}

Dataset read_label_images(const Source& source, Errors& errors) {
  std::vector<std::string> names = list_tree(source.annotations, source.nested);
  std::erase_if(names, std::not_fn(is_lossless));
  // Masks that lie among their images are told by their names.
  if (std::error_code ignored; fs::equivalent(source.annotations, source.images, ignored)) {
    std::erase_if(names, [](const std::string& name) { return unmasked_names(without_extension(name)).empty(); });
    if (names.empty())
      reject("{}: it holds images, but no labels, and no masks with names such as a_mask.png",
             source.annotations.string());
  }
  const auto image_name = [](const std::string& name) {
    const std::vector<std::string> stems = unmasked_names(without_extension(name));
    return stems.empty() ? name : stems[0] + name.substr(name.rfind('.'));
  };
  names = keep_listed(source, std::move(names), errors, image_name);
  std::optional<ImageFolder> images;
  if (!source.images.empty()) images.emplace(source);
  const auto read = [&](std::size_t i) {
    LabelFile file{source.annotations / names[i], {.path = image_name(names[i]), .id = {names[i]}}};
    std::map<int, Rle> masks = read_masks(file.path, file.record.size);
    with_place([&] { return file.path.string(); },
               [&] {
                 if (images) {
                   const std::optional<fs::path> image = find_masked_image(*images, file.path, names[i]);
                   image ? images->attach(file.record, *image)
                         : images->miss(file.record, without_extension(image_name(names[i])));
                 }
                 for (auto& [value, mask] : masks) add_mask(file, fmt::format("value {}", value), std::move(mask));
               });
    return file;
  };
  Dataset dataset = read_label_files(source, names, errors, read, {kOnlyClass});
  part_objects(dataset, source, errors);
  return dataset;
}

// As masks/, train/Masks/ and labels/val/ are.
bool is_named_for_masks(const fs::path& folder) {
  const auto names_masks = [](const fs::path& part) {
    const std::string name = lower_case(part);
    const auto has = [&](const char* word) { return name.contains(word); };
    return name == "gt" ||
           (std::ranges::any_of(std::array{"mask", "label", "instance", "annotation", "segmentationobject", "truth"},
                                has) &&
            !has("semantic"));
  };
  const bool names_images = lower_case(folder.filename()).contains("im");
  return names_masks(folder.filename()) || (!names_images && names_masks(folder.parent_path().filename()));
}

// Only where there are no other labels, as pictures of masks often come with those.
void discover_label_images(Search& search, const fs::path& folder) {
  const auto is_other = [](const Candidate& one) { return one.priority != Candidate::last_resort; };
  if (std::ranges::any_of(search.found, is_other)) return;
  std::vector<fs::path> files;
  for (const std::string_view extension : kLosslessExtensions) files.append_range(search.in(folder, extension));
  const auto has_mask_word = [](const fs::path& name) { return !unmasked_names(name.stem()).empty(); };
  if (!is_named_for_masks(folder)) std::erase_if(files, std::not_fn(has_mask_word));

  Candidate candidate{split_named_by(folder), {folder}, {}, Candidate::last_resort};
  std::optional<fs::path> first;
  for (const fs::path& name : sample_of(files)) {
    std::vector<std::string> stems = unmasked_names(name.stem());
    stems.push_back(name.stem());
    const auto stem = std::ranges::find_if(stems, [&](const std::string& one) {
      return search.images.count(file_key(one)) > (one == name.stem() ? 1 : 0);
    });
    if (stem == stems.end()) continue;
    candidate.names.emplace_back(*stem);
    if (*stem == name.stem()) candidate.holds_namesakes = true;
    if (!first) first = search.root / folder / name;
  }
  if (first && !is_photograph(read_label_image(*first))) search.found.push_back(candidate);
}

}  // namespace

constexpr Format kLabelImages{
    .name = "label image",
    .boxes = "each object of a label image has a value of its own",
    .recognise =
        [](const fs::path& path) { return is_folder(path) && std::ranges::any_of(list_tree(path), is_lossless); },
    .discover = discover_label_images,
    .read = read_label_images,
    .annotation_file = [](auto& source, auto& image) { return source.annotations / image.id.text; }};

}  // namespace cairn
