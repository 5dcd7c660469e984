#include <utility>

#include "data/formats/json_file.h"
#include "data/formats/source.h"
#include "data/text.h"

namespace cairn {
namespace {

class CocoReader {
 public:
  CocoReader(const Source& source, Errors& errors) : source_(source), errors_(errors), file_(source.annotations) {}

  Dataset read() {
    if (file_.has_list(JsonFile::kWholeFile)) {
      reject(R"({}: the file is one list, as results are; annotations have "images" and "categories")", name());
    }
    read_categories();
    read_each("images", "image", &CocoReader::read_image_entry);
    if (dataset_.images.empty()) reject("{}: \"images\" is empty", name());
    if (!source_.list.empty()) keep_listed_images();
    if (!source_.images.empty()) errors_.attempt([&] { attach_images(); });
    if (file_.has_list("annotations")) {
      read_each("annotations", "annotation", &CocoReader::read_annotation);
    } else {
      dataset_.problems.push_back({source_.annotations, "every image", "there is no \"annotations\" list"});
    }
    for (ImageRecord& record : dataset_.images) record.objects.shrink_to_fit();
    return std::move(dataset_);
  }

 private:
  static constexpr int kLeftOut = -1;  // an image or a category that is declared but not used

  std::string name() const { return source_.annotations.string(); }

  // "annotation 17" by its id, or "annotation number 3" by its place in the list.
  static std::string describe(std::string_view noun, Json item, std::size_t number) {
    const std::optional<Json> id = find_field(item, "id");
    if (id && (id->is_number() || id->is_string())) return fmt::format("{} {}", noun, get_id(item, "id").text);
    return fmt::format("{} number {}", noun, number);
  }

  void read_each(std::string_view key, std::string_view noun, void (CocoReader::*read_item)(JsonItem&, std::size_t)) {
    file_.for_each(key, [&](JsonItem& item, std::size_t number) {
      try {
        (this->*read_item)(item, number);
      } catch (const InputError& error) {
        errors_.add(fmt::format("{}: {}: {}", name(), describe(noun, item, number), error.what()));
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

  void read_category(JsonItem& item, std::size_t) {
    const Id id = get_id(item, "id");
    labels_.emplace(id.text, kLeftOut);
    categories_.emplace(id, parse_class_name(get_name(item, "name")));
    try {
      skeletons_[id.text] = get_skeleton(item);
    } catch (const InputError& error) {
      dataset_.problems.push_back({source_.annotations, "the keypoint names of category " + id.text, error.what()});
    }
  }

  void read_image_entry(JsonItem& item, std::size_t) {
    ImageRecord record{.id = get_id(item, "id")};
    const auto [index, is_new] = images_.try_emplace(record.id.text, kLeftOut);
    if (!is_new) reject("this id is used by two images");
    const auto side = [&](std::string_view key) {
      const std::optional<Json> value = find_field(item, key);
      return value ? as_number(*value, key) : 0;
    };
    record.size = checked_size(side("width"), side("height"));
    if (!source_.images.empty() || find_field(item, "file_name")) record.path = parse_path(get_name(item, "file_name"));
    index->second = static_cast<int>(dataset_.images.size());
    dataset_.images.push_back(std::move(record));
  }

  // A line is an id or, failing that, a file's name.
  void keep_listed_images() {
    std::vector<ImageRecord> all = std::exchange(dataset_.images, {});
    std::unordered_map<std::string, int> known;
    const auto add_names = [&](const auto& name_of) {
      for (int i = 0; i < std::ssize(all); ++i) known.emplace(name_of(all[i]), i);
    };
    add_names([](const ImageRecord& record) { return record.id.text; });
    add_names([](const ImageRecord& record) { return record.path.string(); });
    add_names([](const ImageRecord& record) { return record.path.filename().string(); });
    add_names([](const ImageRecord& record) { return record.path.stem().string(); });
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
                   const std::optional<fs::path> image = folder.find(record.path);
                   if (!image) reject("{} is missing from {}", names[i], source_.images.string());
                   folder.attach(record, *image);
                 });
    });
    check_distinct_images(dataset_.images, names, source_.annotations, errors_);
  }

  void read_annotation(JsonItem& item, std::size_t number) {
    const Id image_id = get_id(item, "image_id");
    const auto image = images_.find(image_id.text);
    if (image == images_.end()) reject("image {} is not declared in \"images\"", image_id.text);
    if (image->second == kLeftOut) return;
    const Id category_id = get_id(item, "category_id");
    const auto label = labels_.find(category_id.text);
    if (label == labels_.end()) reject("category {} is not declared in \"categories\"", category_id.text);
    if (label->second == kLeftOut) return;

    ImageRecord& record = dataset_.images[image->second];
    CocoShape shape = take_shape(item, record.size);
    Object object{
        .box = shape.box, .mask = std::move(shape.mask), .label = label->second, .crowd = get_flag(item, "iscrowd")};
    if (object.has_mask() && record.size == Size{} && source_.images.empty()) {
      reject(R"(it has a mask, so image {} needs a "width" and a "height")", image_id.text);
    }
    const std::optional<Json> stated_area = find_field(item, "area");
    object.area = stated_area ? as_number(*stated_area, "\"area\"") : measure_area(object);

    const auto list = [&](std::string cause) {
      const std::string what = describe("annotation", item, number) + " of " + record.path.filename().string();
      dataset_.problems.push_back({source_.annotations, what, std::move(cause)});
    };
    if (shape.bad_polygons > 0) list("a polygon has under three points, or an x without its y");
    try {
      object.keypoints = get_keypoints(item);
      object.densepose = get_densepose(item);
    } catch (const InputError& error) {
      list(fmt::format("its box is kept, but {}", error.what()));
    }
    if (const auto cause = add_object(record, std::move(object))) list(*cause);
  }

  static double measure_area(const Object& object) {
    if (const auto* rle = std::get_if<Rle>(&object.mask)) return area(*rle);
    if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) return area(*polygons);
    return object.box.empty() ? 0 : object.box.area();
  }

  const Source& source_;
  Errors& errors_;
  JsonFile file_;
  Dataset dataset_;
  std::multimap<Id, std::string> categories_;
  std::unordered_map<std::string, Skeleton> skeletons_;  // by id
  std::unordered_map<std::string, int> labels_;          // by id
  std::unordered_map<std::string, int> images_;          // by id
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
  file->for_each("images", [&](Json item, std::size_t) {
    const std::optional<Json> name = find_field(item, "file_name");
    if (name && name->is_string()) candidate.names.push_back(parse_path(name->get_string().value()));
  });
  // Detections, and COCO's other tasks, lie beside the instances.
  std::size_t objects = 0;
  bool scored = true;
  bool is_wanted = false;
  file->for_each("annotations", [&](Json item, std::size_t) {
    ++objects;
    is_wanted = is_wanted || (!search.wanted.empty() && find_field(item, search.wanted));
    scored = scored && find_field(item, "score") && as_number(get_field(item, "score"), "a score") != 1;
  });
  const auto is_named = [name = path.filename().string()](const char* task) { return name.starts_with(task); };
  const bool other_task =
      std::ranges::any_of(std::array{"person_keypoints", "densepose", "panoptic", "stuff"}, is_named);
  if (objects == 0 || scored || other_task) candidate.priority = Candidate::last_resort;
  if (is_wanted && !scored) candidate.priority = Candidate::wanted;
}

void discover_coco(Search& search, const fs::path& folder) {
  for (auto& file : search.files[folder][".json"]) search.errors.attempt([&] { offer_coco(search, folder / file); });
}

}  // namespace

constexpr Format kCoco{
    .name = "COCO",
    .recognise = [](const fs::path& path) { return !is_folder(path) && !has_extension(path, ".xml"); },
    .discover = discover_coco,
    .read = [](const Source& source, Errors& errors) { return CocoReader(source, errors).read(); },
    .annotation_file = [](const Source& source, const ImageRecord&) { return source.annotations; }};

}  // namespace cairn
