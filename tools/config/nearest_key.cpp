#include <algorithm>
#include <set>
#include <utility>

#include "engine/io/text.h"
#include "tools/config/keys.h"

namespace cairn {

// The right word in the wrong section counts as two letters off.
std::string nearest_key(const std::string& unknown) {
  std::set<std::string> names;
  for (const std::string& name : key_names()) {
    for (std::size_t end = name.size(); end != std::string::npos; end = name.rfind('.', end - 1)) {
      names.insert(name.substr(0, end));
    }
  }
  names.erase(unknown);  // another backbone may have it
  return *std::ranges::min_element(names, {}, [&](const std::string& name) {
    const std::size_t distance = edit_distance(unknown, name);
    return std::pair(last_part(name) == last_part(unknown) ? std::min<std::size_t>(distance, 2) : distance, distance);
  });
}

}  // namespace cairn
