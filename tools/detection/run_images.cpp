#include "tools/detection/run_images.h"

#include <map>
#include <ranges>

#include <fmt/format.h>

namespace cairn {
namespace {

// Its fields end in a NUL, which no path holds. After one for the reading, each source has its identity, its images'
// names and an empty field.
constexpr const char* kImagesFile = ".images";
constexpr std::string_view kLiteral = "literal";

// It stays the same when the root moves.
std::string identity(const Source& source, const fs::path& root) {
  const auto shown = [&](const fs::path& path) {
    const std::string relative = path.lexically_relative(root);
    return relative.starts_with("..") ? path.string() : relative;
  };
  return fmt::format("{}\n{}\n{}\n{}", source.is_val ? "val" : "train", shown(source.annotations), shown(source.images),
                     shown(source.list));
}

}  // namespace

void record_images(const RunFolder& folder, const DataOptions& data, const Dataset& train, const Dataset* val) {
  std::string text = std::string(data.train.at(0).is_literal ? kLiteral : "mended") + '\0';
  const auto add = [&](const std::vector<Source>& sources, const Dataset& dataset) {
    auto image = dataset.images.begin();
    for (const auto [index, source] : std::views::enumerate(sources)) {
      text += identity(source, data.root) + '\0';
      for (; image != dataset.images.end() && image->source == index; ++image) text += image->name + '\0';
      text += '\0';
    }
  };
  add(data.train, train);
  if (val != nullptr) add(data.val, *val);
  write_file(folder.path / kImagesFile, text);
}

DataOptions data_of_run(const RunFolder& folder, DataOptions data) {
  if (folder.path.empty() || !folder.has_begun()) return data;
  const fs::path file = folder.path / kImagesFile;
  const std::string text = fs::exists(file) ? read_file(file) : std::string(kLiteral);
  std::map<std::string, std::shared_ptr<std::vector<std::string>>> lists;
  std::shared_ptr<std::vector<std::string>> list;
  for (const auto field : text | std::views::split('\0') | std::views::drop(1)) {
    if (field.empty()) {
      list.reset();
    } else if (list) {
      list->emplace_back(std::string_view(field));
    } else {
      lists[std::string(std::string_view(field))] = list = std::make_shared<std::vector<std::string>>();
    }
  }
  for (std::vector<Source>* sources : {&data.train, &data.val}) {
    for (Source& source : *sources) {
      source.is_literal = text.starts_with(kLiteral);
      source.begun_with = lists[identity(source, data.root)];
    }
  }
  return data;
}

}  // namespace cairn
