#pragma once

#include <fstream>

#include <opencv2/imgcodecs.hpp>

#include "tests/support/fixtures.h"

namespace cairn::test {

// A user's folder of images and labels.
class LabelFolder : public testing::Test {
 protected:
  static constexpr Size kSize{200, 100};

  // Without write_file's wait for the disk.
  fs::path put(const fs::path& path, std::string_view bytes) const {
    fs::create_directories((folder_ / path).parent_path());
    std::ofstream(folder_ / path, std::ios::binary) << bytes;
    return folder_ / path;
  }

  static std::string encoded(const fs::path& name, const cv::Mat& pixels) {
    std::vector<std::uint8_t> bytes;
    cv::imencode(name.extension().string(), pixels, bytes);
    return {bytes.begin(), bytes.end()};
  }

  // Every image has pixels of its own.
  void add_image(const fs::path& path, Size size = kSize) {
    put(path, encoded(path, cv::Mat(size.height, size.width, CV_8UC3, cv::Scalar(++images_, 90, 200))));
  }

  // Each source that init finds, as "train: labels, images, list, names".
  std::vector<std::string> found(const fs::path& root = "") const {
    const Splits splits = discover_data(folder_ / root);
    std::vector<std::string> lines;
    for (const auto* sources : {&splits.train, &splits.val}) {
      for (const Source& source : *sources) {
        std::string line = sources == &splits.train ? "train:" : "val:";
        for (const fs::path& path : {source.annotations, source.images, source.list, source.names}) {
          const fs::path whole = (path / "").lexically_normal().parent_path();
          if (!path.empty()) line += " " + whole.lexically_relative((folder_ / root / "").parent_path()).string();
        }
        lines.push_back(line);
      }
    }
    return lines;
  }

  Dataset load(const fs::path& root = "") const { return load_dataset(discover_data(folder_ / root).train); }

  TempFolder folder_;
  int images_ = 0;
};

MATCHER_P2(IsBox, expected, slack, "") {
  *result_listener << fmt::format("[{}, {}, {}, {}]", arg.x0, arg.y0, arg.x1, arg.y1);
  return std::max({std::abs(arg.x0 - expected.x0), std::abs(arg.y0 - expected.y0), std::abs(arg.x1 - expected.x1),
                   std::abs(arg.y1 - expected.y1)}) <= slack;
}

inline std::string problems_of(const Dataset& dataset) {
  std::string text;
  for (const Problem& problem : dataset.problems) text += describe(problem) + "\n";
  return text;
}

}  // namespace cairn::test
