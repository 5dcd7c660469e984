#include <deque>
#include <ranges>
#include <set>

#include "data/formats/source.h"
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
    for (const fs::path& name : list_folder(search.root / folder)) {
      if (has_image_extension(name)) {
        search.images.emplace(name.stem().string(), (folder / name).string());
      } else if (!is_folder(search.root / folder / name)) {
        search.files[folder][lower_case(name.extension())].push_back(name);
      } else if (std::distance(folder.begin(), folder.end()) < kDeepestFolder) {
        folders.push_back(folder / name);
      }
    }
  }
}

// Splits often reuse names such as 1.jpg, and masks have those of their images, so a folder's own name counts too.
fs::path find_image_folder(const Search& search, const Candidate& candidate) {
  struct Votes {
    int found = 0;
    int with_extension = 0;
  };
  std::map<fs::path, Votes> folders;
  int tried = 0;
  for (std::size_t i = 0; i < candidate.names.size(); i += 1 + candidate.names.size() / Search::kSample, ++tried) {
    const fs::path& name = candidate.names[i];
    for (auto [image, end] = search.images.equal_range(image_stem(name)); image != end; ++image) {
      const fs::path path = image->second;
      fs::path folder = path.parent_path();
      for (fs::path stated = name.parent_path(); !folder.empty() && stated.filename() == folder.filename();
           stated = stated.parent_path()) {
        folder = folder.parent_path();
      }
      ++folders[folder].found;
      folders[folder].with_extension += path.filename() == name.filename();
    }
  }
  const fs::path& annotations = candidate.source.annotations;
  if (folders.empty()) {
    reject("{}: none of its images are below {}", (search.root / annotations).string(), search.root.string());
  }
  const auto merit = [&](const auto& entry) {
    const auto& [folder, votes] = entry;
    const Split split = split_named_by(folder);
    const auto parting = std::mismatch(folder.begin(), folder.end(), annotations.begin(), annotations.end()).first;
    return std::tuple(2 * votes.found > tried, split == candidate.split || split == Split::unnamed,
                      std::distance(folder.begin(), parting), split == candidate.split, std::min(votes.found, tried),
                      votes.with_extension, lower_case(folder.filename().string()).ends_with("images"));
  };
  return std::ranges::max_element(folders, {}, merit)->first;
}

}  // namespace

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
    for (const auto& entry : search.files) search.errors.attempt([&] { format->discover(search, entry.first); });
    while (ranks.size() < search.found.size()) ranks.emplace_back(search.found[ranks.size()].priority, row);
  }
  search.errors.throw_if_any();
  if (ranks.empty()) {
    reject("{}: it holds no COCO JSON file and no Pascal VOC XML files; export the labels in one of these formats",
           folder.string());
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
    const auto& [annotations, images, list, remembered] = candidate.source;
    if (rank != best || (candidate.split != train && candidate.split != val)) {
      splits.unused.push_back(folder / (list.empty() ? annotations : list));
      continue;
    }
    const Source source{folder / annotations, folder / find_image_folder(search, candidate),
                        list.empty() ? list : folder / list};
    (candidate.split == train ? splits.train : splits.val).push_back(source);
  }
  return splits;
}

}  // namespace cairn
