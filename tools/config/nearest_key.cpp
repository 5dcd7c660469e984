#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "tools/config/keys.h"

namespace cairn {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t changed = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({changed, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

// The right word in the wrong section counts as two letters off.
std::string nearest_key(const std::string& unknown) {
  std::set<std::string> names;
  for (const std::string& name : key_names()) {
    for (std::size_t end = name.size(); end != std::string::npos; end = name.rfind('.', end - 1)) {
      names.insert(name.substr(0, end));
    }
  }
  return *std::ranges::min_element(names, {}, [&](const std::string& name) {
    const std::size_t distance = edit_distance(unknown, name);
    return std::pair(last_part(name) == last_part(unknown) ? std::min<std::size_t>(distance, 2) : distance, distance);
  });
}

}  // namespace cairn
