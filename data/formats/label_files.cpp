#include "data/formats/label_files.h"

#include <ranges>

#include "data/text.h"

namespace cairn {

void LabelFile::add(const std::string& place, const std::string& name, Object object) {
  if (const auto cause = add_object(record, std::move(object))) leave_out(place, name, *cause);
  names.push_back(name);
}

void LabelFile::leave_out(const std::string& place, const std::string& name, std::string cause, bool is_malformed) {
  problems.push_back(
      {path, name.empty() ? place : fmt::format("{} ({})", place, name), std::move(cause), is_malformed});
}

void LabelFile::attempt(const std::string& place, const std::function<void(std::string&)>& read) {
  std::string name;
  try {
    read(name);
  } catch (const LimitError& error) {
    reject_past_limit("{}: {}", place, error.what());
  } catch (const InputError& error) {
    leave_out(place, name, error.what(), true);
    require_few_objects(problems.size());
  }
}

bool holds_file(const fs::path& folder, std::string_view extension, const std::function<bool(const fs::path&)>& test) {
  const auto passes = [&](const std::string& name) { return has_ending(name, extension) && test(folder / name); };
  return is_folder(folder) && std::ranges::any_of(list_tree(folder), passes);
}

std::vector<fs::path> sample_of(std::span<const fs::path> names) {
  return {std::from_range, names | std::views::stride(1 + names.size() / Search::kSample)};
}

std::vector<std::string> list_label_files(const Source& source, std::string_view extension) {
  std::vector<std::string> names = list_tree(source.annotations, source.nested);
  std::erase_if(names, [&](const std::string& name) { return !has_ending(name, extension); });
  return names;
}

std::vector<std::string> keep_listed(const Source& source, std::vector<std::string> names, Errors& errors,
                                     const std::function<std::string(const std::string&)>& image_name) {
  if (source.list.empty()) return names;
  const auto stem = [&](const std::string& name) { return without_extension(image_name(name)); };
  std::unordered_map<std::string, int> known;
  add_list_names(known, names, stem);
  add_list_names(known, names, std::identity());
  add_list_names(known, names, [&](const std::string& name) { return stem(name.substr(name.rfind('/') + 1)); });
  std::vector<std::string> chosen;
  for (const int index : read_image_list(source, known, errors)) chosen.push_back(names[index]);
  return chosen;
}

Dataset read_label_files(const Source& source, const std::vector<std::string>& names, Errors& errors,
                         const std::function<std::optional<LabelFile>(std::size_t)>& read,
                         const std::vector<std::string>& classes) {
  std::vector<std::optional<LabelFile>> files(names.size());
  errors.attempt_each(files.size(), [&](std::size_t i) { files[i] = read(i); });

  Dataset dataset;
  std::unordered_map<std::string, int> labels;
  const auto label_of = [&](const std::string& name) {
    const auto [label, is_new] = labels.try_emplace(name, labels.size());
    if (is_new) dataset.classes.push_back(name);
    return label->second;
  };
  for (const std::string& name : classes) label_of(name);
  std::vector<std::string> were_read;
  for (auto [name, file] : std::views::zip(names, files)) {
    if (!file) continue;
    were_read.push_back(name);
    for (auto [object, of_class] : std::views::zip(file->record.objects, file->names))
      object.label = label_of(of_class);
    dataset.images.push_back(std::move(file->record));
    dataset.problems.append_range(file->problems);
  }
  dataset.category_ids.resize(dataset.classes.size());
  if (!source.images.empty()) check_distinct_images(dataset.images, were_read, source.annotations, errors);
  return dataset;
}

}  // namespace cairn
