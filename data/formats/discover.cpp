#include <deque>
#include <ranges>
#include <set>

#include "data/formats/source.h"
#include "data/formats/unread.h"
#include "data/image/image.h"
#include "data/text.h"

namespace cairn {
namespace {

constexpr int kDeepestFolder = 6;

// Level by level. Links are followed, each to one visit.
void list_files(Search& search) {
  std::set<fs::path> visited;
  for (std::deque<fs::path> folders = {""}; !folders.empty(); folders.pop_front()) {
    const fs::path& folder = folders.front();
    if (!visited.insert(fs::canonical(search.root / folder)).second) continue;
    auto& files = search.files[folder];
    for (const fs::path& name : list_folder(search.root / folder)) {
      if (has_image_extension(name)) {
        search.images.emplace(file_key(name.stem().string()), (folder / name).string());
        search.image_folders.insert(folder);
      }
      if (has_image_extension(name) || !is_folder(search.root / folder / name)) {
        files[lower_case(name.extension())].push_back(name);
      } else if (std::distance(folder.begin(), folder.end()) < kDeepestFolder) {
        folders.push_back(folder / name);
      }
    }
  }
}

// How many of a folder's names, and then of the words in them, are in another path too.
std::pair<int, int> likeness(const fs::path& folder, const fs::path& other) {
  const auto count_shared = [&](std::string_view separators) {
    const auto parts = [&](const fs::path& path) {
      std::string text = file_key(path.string());
      std::ranges::replace_if(text, [&](char letter) { return separators.contains(letter); }, '/');
      return fs::path(text).relative_path() | std::ranges::to<std::set>();
    };
    const std::set<fs::path> known = parts(other);
    return static_cast<int>(
        std::ranges::count_if(parts(folder), [&](auto& part) { return !part.empty() && known.contains(part); }));
  };
  return {count_shared("."), count_shared("._- ")};
}

// Whether a folder's name says that it holds pictures made from the images, under their names.
bool holds_derived_pictures(const fs::path& folder) {
  const std::string name = lower_case(folder.filename().string());
  return std::ranges::any_of(std::array{"mask", "segmentation", "thumb", "preview", "visuali", "overlay", "depth"},
                             [&](const char* word) { return name.contains(word); });
}

// Splits often reuse names such as 1.jpg, and masks have those of their images, so a folder's own name counts too.
fs::path find_image_folder(const Search& search, const Candidate& candidate) {
  struct Votes {
    int found = 0;
    int with_extension = 0;
    int with_folders = 0;          // that the names state
    std::set<std::string> images;  // some of those that were found
  };
  std::map<fs::path, Votes> folders;
  std::set<fs::path> of_masks;
  for (const Candidate& one : search.found) {
    if (one.holds_namesakes) of_masks.insert(one.source.annotations);
  }
  int tried = 0;
  for (std::size_t i = 0; i < candidate.names.size(); i += 1 + candidate.names.size() / Search::kSample, ++tried) {
    const fs::path name = unescaped(candidate.names[i].string());
    for (auto [image, end] = search.images.equal_range(folded(image_stem(name))); image != end; ++image) {
      const fs::path path = image->second;
      fs::path folder = path.parent_path();
      if (candidate.holds_namesakes && of_masks.contains(folder)) continue;
      int depth = 0;
      for (fs::path stated = name.parent_path();
           !folder.empty() && folded(stated.filename().string()) == file_key(folder.filename().string());
           stated = stated.parent_path(), ++depth) {
        folder = folder.parent_path();
      }
      Votes& votes = folders[folder];
      ++votes.found;
      votes.with_extension += path.extension() == name.extension();
      votes.with_folders += depth;
      votes.images.insert(path);
    }
  }
  const fs::path& annotations = candidate.source.annotations;
  if (folders.empty()) {
    reject("{}: none of its images are below {}", (search.root / annotations).string(), search.root.string());
  }
  // Names that no one folder has most of are spread over the subfolders of another.
  const auto has_most = [&](const Votes& votes) { return 10 * votes.found >= 9 * tried; };
  if (std::ranges::none_of(folders | std::views::values, has_most)) {
    for (const auto& [folder, votes] : std::map(folders)) {
      if (folder.empty() || search.image_folders.contains(folder.parent_path()) || holds_derived_pictures(folder))
        continue;
      folders[folder.parent_path()].found += votes.found;
    }
  }
  const auto merit = [&](const auto& entry) {
    const auto& [folder, votes] = entry;
    const Split split = split_named_by(folder);
    const auto parting = std::mismatch(folder.begin(), folder.end(), annotations.begin(), annotations.end()).first;
    return std::tuple(2 * votes.found > tried, split == candidate.split || split == Split::unnamed,
                      std::distance(folder.begin(), parting), split == candidate.split, !holds_derived_pictures(folder),
                      has_most(votes), votes.with_folders > 0, likeness(folder, annotations),
                      likeness(folder, candidate.stated_folder), std::min(votes.found, tried), votes.with_folders,
                      votes.with_extension, lower_case(folder.filename().string()).ends_with("images"));
  };
  const auto& best = *std::ranges::max_element(folders, {}, merit);
  const auto bytes = [&](const std::string& image) { return read_file(search.root / image, kMaxImageBytes); };
  for (const auto& other : folders) {
    if (&other == &best || merit(other) != merit(best) ||
        std::ranges::equal(other.second.images, best.second.images, {}, bytes, bytes))
      continue;
    reject(
        "{}: its images could be those in {} or those in {}; give --set data.train.annotations=PATH --set "
        "data.train.images=FOLDER",
        (search.root / annotations).string(), (search.root / best.first).string(),
        (search.root / other.first).string());
  }
  return best.first;
}

}  // namespace

std::span<const fs::path> Search::in(const fs::path& folder, std::string_view extension) const {
  const auto found = files.at(folder).find(std::string(extension));
  return found == files.at(folder).end() ? std::span<const fs::path>() : found->second;
}

Split split_named_by(const fs::path& path) {
  static const std::map<std::string, Split> kWords = {
      {"train", Split::train}, {"training", Split::train}, {"trainval", Split::trainval}, {"val", Split::val},
      {"valid", Split::val},   {"validation", Split::val}, {"minival", Split::val},       {"eval", Split::val},
      {"test", Split::test},   {"testing", Split::test},   {"trainset", Split::train},    {"valset", Split::val},
      {"testset", Split::test}};
  Split split = Split::unnamed;
  Split previous = split;
  std::string word;
  for (const char letter : lower_case(path.string()) + '/') {
    if (letter >= 'a' && letter <= 'z') {
      word += letter;
      continue;
    }
    const auto found = kWords.find(std::exchange(word, {}));
    const Split named = found == kWords.end() ? Split::unnamed : found->second;
    if (named != Split::unnamed) split = previous == Split::train && named == Split::val ? Split::trainval : named;
    previous = letter == '/' ? Split::unnamed : named;
  }
  return split;
}

Splits discover_data(const fs::path& folder, std::string_view wanted) {
  Search search{folder, wanted};
  list_files(search);
  std::vector<std::pair<Candidate::Priority, int>> ranks;  // of each candidate; the lowest is used
  for (const auto [row, format] : std::views::enumerate(kFormats)) {
    const bool is_outranked = !ranks.empty() && std::ranges::min(ranks).first != Candidate::last_resort;
    const Errors before = search.errors;
    for (const auto& entry : search.files) search.errors.attempt([&] { format->discover(search, entry.first); });
    if (is_outranked) search.errors = before;  // labels that will not be used need not be mended
    while (ranks.size() < search.found.size()) ranks.emplace_back(search.found[ranks.size()].priority, row);
  }
  search.errors.throw_if_any();
  if (ranks.empty()) {
    std::vector<fs::path> all;
    for (const auto& [inner, files] : search.files) {
      for (const fs::path& name : files | std::views::values | std::views::join) all.push_back(folder / inner / name);
    }
    refuse_unread(folder, all);
  }

  const auto best = std::ranges::min(ranks);
  const auto first_present = [&](std::initializer_list<Split> order) -> std::optional<Split> {
    const auto kinds = std::views::zip(ranks, search.found | std::views::transform(&Candidate::split));
    for (const Split split : order) {
      if (std::ranges::contains(kinds, std::tuple(best, split))) return split;
    }
    return std::nullopt;
  };
  const Split train = *first_present({Split::train, Split::trainval, Split::unnamed, Split::val, Split::test});
  std::optional<Split> val;
  if (train == Split::train || train == Split::unnamed) val = first_present({Split::val, Split::test});
  if (train == Split::trainval || train == Split::val) val = first_present({Split::test});

  Splits splits;
  for (const auto& [candidate, rank] : std::views::zip(search.found, ranks)) {
    const fs::path& annotations = candidate.source.annotations;
    const fs::path& list = candidate.source.list;
    if (rank != best || (candidate.split != train && candidate.split != val)) {
      splits.unused.push_back(folder / (list.empty() ? annotations : list));
      continue;
    }
    const auto whole = [&](const fs::path& path) { return path.empty() ? path : folder / path; };
    const fs::path& images = candidate.source.images;
    const Source source{
        .annotations = folder / annotations,
        .images = (folder / (images.empty() ? find_image_folder(search, candidate) : images)).lexically_normal(),
        .list = whole(list),
        .names = whole(candidate.source.names)};
    (candidate.split == train ? splits.train : splits.val).push_back(source);
  }
  return splits;
}

}  // namespace cairn
