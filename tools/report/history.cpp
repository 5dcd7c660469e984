#include "tools/report/history.h"

#include <fstream>

#include <simdjson.h>

#include "engine/graph/portable.h"

namespace cairn {
namespace {

// `name` is the object's path, and is as it was on return.
void add_numbers(History& history, simdjson::dom::object object, std::string& name) {
  const std::size_t prefix = name.size();
  for (const auto [key, value] : object) {
    if (key == "iteration" || key == "per_class") continue;
    name += key;
    if (value.is_object()) add_numbers(history, value, name += '.');
    if (value.is_number()) {
      History::Series& series = history.series[name];
      series.last = value;
      if (series.points.empty() || series.last > series.most) {
        series.most = series.last;
        series.most_at = history.iterations.back();
      }
      series.points.resize(history.iterations.size());
      History::Point& point = series.points.back();
      point = {point.count + 1, point.sum + series.last, std::max(point.most, series.last)};
    }
    name.resize(prefix);
  }
}

}  // namespace

History read_history(const fs::path& log) {
  std::string line;
  Index lines = 0;
  for (std::ifstream file(log); std::getline(file, line);) ++lines;

  History history{.lines_per_point = std::max<std::size_t>(ceil_div(lines, History::kMostPoints), 1)};
  simdjson::dom::parser parser;
  std::string name;
  std::size_t taken = 0;
  for (std::ifstream file(log); lines-- > 0 && std::getline(file, line);) {  // the run may have added more
    simdjson::dom::object object;
    std::int64_t iteration = 0;
    if (parser.parse(line).get(object) || object["iteration"].get(iteration)) continue;
    if (taken++ % history.lines_per_point == 0) history.iterations.emplace_back();
    history.iterations.back() = static_cast<int>(iteration);
    add_numbers(history, object, name);
  }
  return history;
}

}  // namespace cairn
