#include <pugixml.hpp>
#include <simdjson.h>

#include "data/formats/source.h"
#include "data/image/image.h"
#include "data/text.h"

namespace cairn {
namespace {

struct VocFile {
  ImageRecord record;
  std::vector<std::string> names;  // of its objects' classes
  std::vector<Problem> problems;
};

std::string_view voc_text(pugi::xml_node parent, const char* name) {
  const pugi::xml_node child = parent.child(name);
  if (child.next_sibling(name)) reject("<{}> appears twice", name);
  return trim(child.text().get());
}

Object read_voc_object(pugi::xml_node node) {
  const pugi::xml_node box = node.child("bndbox");
  if (!box) reject("<bndbox> is missing");
  if (box.next_sibling("bndbox")) reject("<bndbox> appears twice");
  const auto coordinate = [&](const char* name) { return checked_coordinate(parse_number(voc_text(box, name), name)); };
  const Rect stated{coordinate("xmin"), coordinate("ymin"), coordinate("xmax"), coordinate("ymax")};
  // VOC counts pixels from 1 and includes both ends.
  const Rect continuous{stated.x0 - 1, stated.y0 - 1, stated.x1, stated.y1};
  return {.box = continuous,
          .area = continuous.empty() ? 0 : continuous.area(),
          .difficult = parse_flag(voc_text(node, "difficult"), "difficult"),
          .dropped = stated.empty()};
}

Size read_voc_size(pugi::xml_node size) {
  const auto side = [&](const char* name) {
    const std::string_view text = voc_text(size, name);
    return text.empty() ? 0 : parse_number(text, name);
  };
  return checked_size(side("width"), side("height"));
}

// <filename> is often left over from a copy or a renaming, so the XML file's own name comes first.
fs::path find_voc_image(const ImageFolder& folder, const std::string& stem, const fs::path& filename) {
  std::optional<fs::path> image;
  if (image_stem(filename) != stem) image = folder.find_stem(stem);
  if (!image) image = folder.find(filename);
  if (!image) reject("its image is missing: the folder has no {} with an image's extension", stem);
  return *image;
}

VocFile read_voc_file(const fs::path& path, std::string_view bytes, const std::optional<ImageFolder>& images) {
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_buffer(bytes.data(), bytes.size()); !result) {
    reject("not valid XML at line {}: {}", std::ranges::count(bytes.substr(0, result.offset), '\n') + 1,
           result.description());
  }
  const pugi::xml_node root = document.child("annotation");
  if (!root) reject("not a VOC file: it holds <{}>, not <annotation>", document.document_element().name());
  if (root.next_sibling("annotation")) reject("<annotation> appears twice; each image needs a file of its own");

  VocFile file;
  ImageRecord& record = file.record;
  record.id = {path.stem().string()};
  record.size = read_voc_size(root.child("size"));
  const fs::path filename = parse_path(voc_text(root, "filename"));
  if (images) {
    images->attach(record, find_voc_image(*images, record.id.text, filename));
  } else {
    record.path = filename.empty() ? path.stem() : filename;
  }

  for (const pugi::xml_node node : root.children("object")) {
    const std::size_t number = record.objects.size() + 1;
    with_place([&] { return fmt::format("object {}", number); },
               [&] {
                 const std::string& name = file.names.emplace_back(parse_class_name(voc_text(node, "name")));
                 if (name.empty()) reject("<name> is missing");
                 if (!simdjson::validate_utf8(name)) reject("<name> is not UTF-8; save the file as UTF-8");
                 if (const auto cause = add_object(record, read_voc_object(node))) {
                   file.problems.push_back({path, fmt::format("object {} ({})", number, name), *cause});
                 }
               });
  }
  return file;
}

std::vector<std::string> choose_voc_files(const Source& source, Errors& errors) {
  if (has_extension(source.annotations, ".xml"))
    reject("{}: give the folder of XML files", source.annotations.string());
  std::vector<std::string> all;
  std::unordered_map<std::string, int> by_stem;
  for (const fs::path& name : list_folder(source.annotations)) {
    if (!has_extension(name, ".xml")) continue;
    by_stem.emplace(name.stem().string(), all.size());
    all.push_back(name.string());
  }
  if (all.empty()) reject("{}: the folder holds no VOC XML file", source.annotations.string());
  if (source.list.empty()) return all;
  std::vector<std::string> chosen;
  for (const int index : read_image_list(source, by_stem, errors)) chosen.push_back(all[index]);
  return chosen;
}

Dataset read_voc(const Source& source, Errors& errors) {
  const std::vector<std::string> names = choose_voc_files(source, errors);
  std::optional<ImageFolder> images;
  if (!source.images.empty()) images.emplace(source);
  std::vector<VocFile> files(names.size());
  errors.attempt_each(files.size(), [&](std::size_t i) {
    const fs::path path = source.annotations / names[i];
    const std::string bytes = read_file(path, kMaxXmlBytes);
    files[i] = with_place([&] { return path.string(); }, [&] { return read_voc_file(path, bytes, images); });
  });

  Dataset dataset{.is_voc = true};
  std::unordered_map<std::string, int> labels;
  for (VocFile& file : files) {
    for (std::size_t i = 0; i < file.names.size(); ++i) {
      const auto [label, is_new] = labels.try_emplace(file.names[i], labels.size());
      if (is_new) dataset.classes.push_back(file.names[i]);
      file.record.objects[i].label = label->second;
    }
    dataset.images.push_back(std::move(file.record));
    dataset.problems.append_range(file.problems);
  }
  dataset.category_ids.resize(dataset.classes.size());
  if (images) check_distinct_images(dataset.images, names, source.annotations, errors);
  return dataset;
}

// Of each split, the list that has just its name, or else the first list for one class, such as cat_train.txt.
std::map<Split, fs::path> find_voc_lists(const fs::path& root, const fs::path& annotations) {
  const fs::path folder = annotations.parent_path() / "ImageSets/Main";
  std::map<Split, fs::path> lists;
  if (!fs::is_directory(root / folder)) return lists;
  for (const fs::path& name : list_folder(root / folder)) {
    const std::string stem = name.stem().string();
    const Split split = split_named_by(stem.substr(stem.rfind('_') + 1));
    if (split == Split::unnamed || name.extension() != ".txt") continue;
    if (trim(read_file(root / folder / name, kMaxListBytes)).empty()) continue;
    if (!lists.contains(split) || !stem.contains('_')) lists[split] = folder / name;
  }
  return lists;
}

void discover_voc(Search& search, const fs::path& folder) {
  const std::vector<fs::path>& files = search.files[folder][".xml"];
  std::vector<fs::path> names;
  for (std::size_t i = 0; i < files.size(); i += 1 + files.size() / Search::kSample) {
    const std::string bytes = read_file(search.root / folder / files[i], kMaxXmlBytes);
    pugi::xml_document document;
    document.load_buffer(bytes.data(), bytes.size());  // a broken file keeps what was read
    if (!document.child("annotation")) continue;
    const fs::path stated = parse_path(document.child("annotation").child_value("filename"));
    const std::string stem = files[i].stem().string();
    names.push_back(image_stem(stated) != stem && search.images.contains(stem) ? fs::path(stem) : stated.filename());
  }
  if (names.empty()) return;
  std::map<Split, fs::path> lists = find_voc_lists(search.root, folder);
  if (lists.empty()) lists[split_named_by(folder)] = "";
  for (const auto& [split, list] : lists) search.found.push_back({split, {folder, "", list}, names});
}

}  // namespace

constexpr Format kVoc{
    .name = "VOC",
    .recognise = [](const fs::path& path) { return is_folder(path) || has_extension(path, ".xml"); },
    .discover = discover_voc,
    .read = read_voc,
    .annotation_file = [](auto& source, auto& image) { return source.annotations / (image.id.text + ".xml"); }};

}  // namespace cairn
