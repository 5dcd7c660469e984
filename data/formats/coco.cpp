#include <charconv>
#include <ranges>
#include <utility>

#include "data/formats/json_file.h"
#include "data/formats/source.h"
#include "data/text.h"

namespace cairn {
namespace {

class CocoReader {
 public:
  CocoReader(const Source& source, Errors& errors)
      : source_(source), errors_(errors), file_(std::in_place, source.annotations) {}

  Dataset read() {
    if (file_->has_list(JsonFile::kWholeFile)) {
      reject(R"({}: the file is one list, as results are; annotations have "images" and "categories")", name());
    }
    read_categories();
    read_each("images", "image", &CocoReader::read_image_entry);
    if (dataset_.images.empty()) reject("{}: \"images\" is empty", name());
    if (!source_.list.empty()) keep_listed_images();
    if (!source_.images.empty()) errors_.attempt([&] { attach_images(); });
    if (file_->has_list("annotations")) {
      read_annotations();
    } else {
      dataset_.problems.push_back({source_.annotations, "every image", "there is no \"annotations\" list"});
    }
    return std::move(dataset_);
  }

 private:
  static constexpr int kLeftOut = -1;  // an image or a category that is declared but not used

  // What one thread made of some annotations.
  struct Annotations {
    std::vector<Object> objects;
    std::vector<int> images;  // of each object
    std::vector<Problem> problems;
    std::vector<Problem> undeclared;  // objects of categories that are not declared
    std::vector<std::string> errors;
  };

  std::string name() const { return source_.annotations.string(); }

  // "annotation 17" by its id, or "annotation number 3" by its place in the list.
  static std::string name_of(std::string_view noun, Json item, std::size_t number) {
    try {
      return fmt::format("{} {}", noun, get_id(item, "id").text);
    } catch (const InputError&) {
      return fmt::format("{} number {}", noun, number);
    }
  }

  void read_each(std::string_view key, std::string_view noun, void (CocoReader::*read_item)(Json)) {
    file_->for_each(key, [&](Json item, std::size_t number) {
      try {
        (this->*read_item)(item);
      } catch (const InputError& error) {
        errors_.add(fmt::format("{}: {}: {}", name(), name_of(noun, item, number), error.what()));
      }
    });
  }

  void read_categories() {
    read_each("categories", "category", &CocoReader::read_category);
    for (const auto& [id, category] : categories_) {
      int& label = labels_.at(id.text);
      if (label == kLeftOut) {
        label = static_cast<int>(dataset_.classes.size());
        dataset_.classes.push_back(category);
        dataset_.category_ids.push_back({id});
        dataset_.skeletons.push_back(skeletons_[id.text]);
      } else if (const std::string& first = dataset_.classes[label]; first != category) {
        errors_.add(fmt::format("{}: category {} is both {} and {}", name(), id.text, first, category));
      }
    }
  }

  void read_category(Json item) {
    const Id id = get_id(item, "id");
    labels_.emplace(id.text, kLeftOut);
    categories_.emplace(id, parse_class_name(get_name(item, "name")));
    try {
      skeletons_[id.text] = get_skeleton(item);
    } catch (const InputError& error) {
      dataset_.problems.push_back({source_.annotations, "the keypoint names of category " + id.text, error.what()});
    }
  }

  void read_image_entry(Json item) {
    ImageRecord record{.id = get_id(item, "id")};
    const auto [index, is_new] = images_.try_emplace(record.id.text, kLeftOut);
    if (!is_new) reject("this id is used by two images");
    record.size = stated_size(find_number(item, "width"), find_number(item, "height"));
    record.path = get_file_name(item);
    index->second = static_cast<int>(dataset_.images.size());
    dataset_.images.push_back(std::move(record));
  }

  // A line is an id or, failing that, a file's name.
  void keep_listed_images() {
    std::vector<ImageRecord> all = std::exchange(dataset_.images, {});
    std::unordered_map<std::string, int> known;
    add_list_names(known, all, [](const ImageRecord& record) { return record.id.text; });
    add_list_names(known, all, [](const ImageRecord& record) { return record.path.string(); });
    add_list_names(known, all,
                   [](const ImageRecord& record) { return record.path.parent_path() / record.path.stem(); });
    add_list_names(known, all, [](const ImageRecord& record) { return record.path.filename(); });
    add_list_names(known, all, [](const ImageRecord& record) { return record.path.stem(); });
    for (auto& [id, index] : images_) index = kLeftOut;
    for (const int index : read_image_list(source_, known, errors_)) {
      images_[all[index].id.text] = static_cast<int>(dataset_.images.size());
      dataset_.images.push_back(std::move(all[index]));
    }
  }

  void attach_images() {
    const ImageFolder folder(source_);
    std::vector<std::string> names(dataset_.images.size());
    errors_.attempt_each(names.size(), [&](std::size_t i) {
      ImageRecord& record = dataset_.images[i];
      names[i] = record.path.string();
      with_place([&] { return fmt::format("{}: image {}", name(), record.id.text); },
                 [&] {
                   if (names[i].empty()) {
                     record.damage = "\"file_name\" is missing";
                   } else if (const std::optional<fs::path> image = folder.find(record.path)) {
                     folder.attach(record, *image);
                   } else {
                     folder.miss(record, names[i]);
                   }
                 });
    });
    check_distinct_images(dataset_.images, names, source_.annotations, errors_);
  }

  // Annotations come in any order, so each finds its image by a jump into memory. Small tables stay in the cache.
  void index_images() {
    const std::size_t most = 8 * images_.size();
    for (const auto [index, record] : std::views::enumerate(dataset_.images)) {
      sizes_.push_back(record.damage.empty() ? record.size : Size{});
      std::size_t number = most;
      std::from_chars(record.id.text.data(), record.id.text.data() + record.id.text.size(), number);
      if (number >= most || std::to_string(number) != record.id.text) continue;
      if (number >= images_by_number_.size()) images_by_number_.resize(number + 1, kLeftOut);
      images_by_number_[number] = static_cast<int>(index);
    }
  }

  int find_image(Json annotation) const {
    std::uint64_t number = 0;
    if (annotation["image_id"].get(number) == simdjson::SUCCESS && number < images_by_number_.size() &&
        images_by_number_[number] != kLeftOut) {
      return images_by_number_[number];
    }
    const Id id = get_id(annotation, "image_id");
    const auto image = images_.find(id.text);
    if (image == images_.end()) reject("image {} is not declared in \"images\"", id.text);
    return image->second;
  }

  void read_annotations() {
    index_images();
    std::vector<Annotations> pieces;
    file_->read_in_pieces<Annotations>(
        "annotations",
        [&](Json item, std::size_t number, Annotations& piece) {
          try {
            read_annotation(item, number, piece);
          } catch (const InputError& error) {
            piece.errors.push_back(
                fmt::format("{}: {}: {}", name(), name_of("annotation", item, number), error.what()));
          }
        },
        [&](Annotations piece) {
          piece.objects.shrink_to_fit();
          pieces.push_back(std::move(piece));
        });
    file_.reset();  // its text is as large as all the rest

    std::vector<std::size_t> counts(dataset_.images.size());
    std::vector<bool> is_used(dataset_.classes.size());
    for (const Annotations& piece : pieces) {
      for (const int image : piece.images) ++counts[image];
      for (const Object& object : piece.objects) is_used[object.label] = true;
    }
    for (auto [record, count] : std::views::zip(dataset_.images, counts)) {
      with_place([&] { return fmt::format("{}: image {}", name(), record.id.text); },
                 [&] { require_few_objects(count); });
      record.objects.reserve(count);
    }
    // Ids that are all off by one leave the first or the last category unused. Then every object has the wrong class.
    const bool may_be_shifted = is_used.empty() || !is_used.front() || !is_used.back();
    for (Annotations& piece : pieces) {
      for (auto [object, image] : std::views::zip(piece.objects, piece.images)) {
        ImageRecord& record = dataset_.images[image];
        if (const auto* rle = std::get_if<Rle>(&object.mask); rle && record.damage.empty()) {
          if (record.size == Size{}) record.size = rle->size;
          with_place([&] { return fmt::format("{}: image {}", name(), record.id.text); },
                     [&] { require_size(object.mask, record.size); });
        }
        record.objects.push_back(std::move(object));
      }
      for (const std::string& error : piece.errors) errors_.add(error);
      for (const Problem& problem : piece.undeclared) {
        may_be_shifted ? errors_.add(describe(problem)) : dataset_.problems.push_back(problem);
      }
      dataset_.problems.append_range(piece.problems);
      piece = {};
    }
  }

  // On any thread. What it throws is an error of the whole set.
  void read_annotation(Json item, std::size_t number, Annotations& piece) const {
    const ImageRecord* record = nullptr;
    const auto problem = [&](std::string cause, bool is_malformed = false) {
      const std::string of_image = record && !record->path.empty() ? " of " + record->path.filename().string() : "";
      return Problem{source_.annotations, name_of("annotation", item, number) + of_image, std::move(cause),
                     is_malformed, record ? record->id.text : ""};
    };
    // Whether the action went well.
    const auto attempt = [&](std::string_view outcome, const auto& action) {
      try {
        action();
        return true;
      } catch (const LimitError&) {
        throw;
      } catch (const InputError& error) {
        piece.problems.push_back(problem(fmt::format("{}{}", outcome, error.what()), true));
        return false;
      }
    };

    int image = kLeftOut;
    attempt("", [&] { image = find_image(item); });
    if (image == kLeftOut) return;
    record = &dataset_.images[image];

    Object object;
    int bad_polygons = 0;
    attempt("its mask is left out, as ", [&] { object.mask = get_mask(item, bad_polygons, source_.is_literal); });
    require_size(object.mask, sizes_[image]);
    bool has_box = true;
    std::string category;
    const bool is_sound = attempt("", [&] {
      if (source_.is_literal) {
        object.box = get_plain_box(item, object.mask);
      } else if (has_box = read_box(item, object); !has_box) {
        if (item["bbox"].error() != simdjson::SUCCESS) reject("\"bbox\" is missing");
        return;
      }
      category = get_name(item, "category_id");
      if (!labels_.contains(category) && (category == "-1" || is_placeholder(category))) reject("it has no category");
      object.crowd = get_flag(item, "iscrowd");
    });
    if (!has_box && is_sound) piece.problems.push_back(problem("the box is a placeholder, and there is no mask"));
    if (!has_box || !is_sound) return;
    const auto label = labels_.find(category);
    if (label == labels_.end()) {
      return piece.undeclared.push_back(
          problem(fmt::format("category {} is not declared in \"categories\"", category), true));
    }
    if ((object.label = label->second) == kLeftOut) return;

    object.area = find_number(item, "area").value_or(0);
    if (object.area <= 0) object.area = measure_area(object);
    object.difficult = is_marked_ignored(item);
    if (bad_polygons > 0) piece.problems.push_back(problem("a polygon has under three points, or an x without its y"));
    try {
      object.keypoints = get_keypoints(item, source_.is_literal);
      object.densepose = get_densepose(item);
    } catch (const InputError& error) {
      piece.problems.push_back(problem(fmt::format("its box is kept, but {}", error.what())));
    }
    if (const auto cause = drop_if_unusable(object, sizes_[image])) piece.problems.push_back(problem(*cause));
    piece.objects.push_back(std::move(object));
    piece.images.push_back(image);
  }

  const Source& source_;
  Errors& errors_;
  std::optional<JsonFile> file_;
  Dataset dataset_;
  std::multimap<Id, std::string> categories_;
  std::unordered_map<std::string, Skeleton> skeletons_;  // by id
  std::unordered_map<std::string, int> labels_;          // by id
  std::unordered_map<std::string, int> images_;          // by id
  std::vector<int> images_by_number_;                    // the same, for ids that are small numbers
  std::vector<Size> sizes_;                              // of each image, where it is known
};

void offer_coco(Search& search, const fs::path& path) {
  std::optional<JsonFile> file;
  try {
    file.emplace(search.root / path);
  } catch (const InputError&) {
    // Broken annotations must be named, but any other JSON file may be as it likes.
    const std::string text = read_file(search.root / path, kMaxJsonBytes);
    if (text.contains("\"file_name\"") || text.contains("\"image_id\"")) throw;
    return;
  }
  if (!file->has_list("images") || !file->has_list("annotations") || !file->has_list("categories")) return;

  Candidate& candidate = search.found.emplace_back(split_named_by(path), Source{path});
  const std::size_t stride = 1 + file->size("images") / Search::kSample;
  file->for_each("images", [&](Json item, std::size_t number) {
    if ((number - 1) % stride == 0) Errors().attempt([&] { candidate.names.push_back(get_file_name(item)); });
  });
  // Detections, and COCO's other tasks, lie beside the instances. The annotations are left for the reader to parse.
  bool scored = true;
  file->for_each(
      "annotations", [&](Json item, std::size_t) { scored = scored && find_number(item, "score").value_or(1) != 1; },
      Search::kSample);
  const bool is_wanted = !search.wanted.empty() && file->mentions("annotations", fmt::format("\"{}\"", search.wanted));
  const auto is_named = [name = path.filename().string()](const char* task) { return name.starts_with(task); };
  const bool other_task =
      std::ranges::any_of(std::array{"person_keypoints", "densepose", "panoptic", "stuff"}, is_named);
  if (scored || other_task) candidate.priority = Candidate::last_resort;
  if (is_wanted && !scored) candidate.priority = Candidate::wanted;
}

void discover_coco(Search& search, const fs::path& folder) {
  for (auto& file : search.in(folder, ".json")) search.errors.attempt([&] { offer_coco(search, folder / file); });
}

}  // namespace

constexpr Format kCoco{.name = "COCO",
                       .boxes = "COCO's are [x, y, width, height] in pixels",
                       .recognise =
                           [](const fs::path& path) {
                             return !is_folder(path) && !has_extension(path, ".xml") && !has_extension(path, ".yaml");
                           },
                       .discover = discover_coco,
                       .read = [](const Source& source, Errors& errors) { return CocoReader(source, errors).read(); },
                       .annotation_file = [](const Source& source, const ImageRecord&) { return source.annotations; }};

}  // namespace cairn
