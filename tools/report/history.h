#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/io/file.h"

namespace cairn {

// A log of any length in a bounded number of points. Each point stands for the same number of lines, or the last for
// fewer.
struct History {
  static constexpr int kMostPoints = 300;

  struct Point {
    int count = 0;
    double sum = 0;
    double most = 0;
  };

  struct Series {
    std::vector<Point> points;
    double last = 0;
    double most = 0;
    int most_at = 0;  // the first iteration that reached it
  };

  std::size_t lines_per_point = 1;
  std::vector<int> iterations;           // of each point's last line
  std::map<std::string, Series> series;  // by dotted name, without those of single classes and ranks
};

// A missing log is an empty one. Lines that are cut short or damaged are skipped.
History read_history(const fs::path& log);

}  // namespace cairn
