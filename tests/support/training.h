#pragma once

#include <chrono>
#include <fstream>
#include <thread>

#include <nlohmann/json.hpp>

#include "data/image/image.h"
#include "engine/graph/random.h"
#include "tests/support/program.h"

namespace cairn::test {

using Arguments = std::vector<std::string>;
using nlohmann::json;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.append_range(second);
  return first;
}

inline Arguments settings(const std::vector<std::string>& pairs) {
  Arguments arguments;
  for (const std::string& pair : pairs) arguments.insert(arguments.end(), {"--set", pair});
  return arguments;
}

// Long tests run a sample of their cases unless this is set.
inline bool is_thorough() { return std::getenv("CAIRN_THOROUGH") != nullptr; }

inline int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// A folder with a few images of bright boxes, and the config of a Cascade Mask R-CNN that trains on them in moments.
class TrainingTest : public CommandTest {
 protected:
  struct Scene {
    Size size{80, 64};
    int objects = 2;
    int side = 24;
  };

  TrainingTest() {
    write_data("data.json", {{}, {{64, 96}, 1}, {}, {{100, 64}, 3}, {{64, 80}}, {}, {}, {{90, 70}}});
    folder_.write("tiny.yaml", R"(
device: cpu
data: {train: {annotations: data.json, images: .}}
input: {short_side: [48, 64], test_short_side: 64, max_side: 96}
model:
  backbone: {depth: 18, norm: group, freeze: 0}
  fpn: {channels: 16}
  rpn: {anchor_sizes: [16, 24, 32, 48, 64], samples: 32, pre_nms: 40, post_nms: 20, test_pre_nms: 20, test_post_nms: 10}
  box: {stage_ious: [0.5, 0.6, 0.7], samples: 12, hidden: 16}
  mask: {convs: 1, channels: 8}
  detections: {min_score: 0, limit: 5}
solver: {batch: 2, iterations: 6, lr: 0.002, warmup: 2, decay_at: [5]}
)");
  }

  void write_data(const std::string& file, const std::vector<Scene>& scenes, int classes = 2) const {
    json coco{{"annotations", json::array()}};
    for (int label = 0; label < classes; ++label)
      coco["categories"].push_back({{"id", label}, {"name", label ? "b" : "a"}});
    for (const Scene& scene : scenes) {
      const auto id = static_cast<std::uint32_t>(coco["images"].size());
      const auto [width, height] = scene.size;
      const auto pixels = std::make_shared<std::vector<std::uint8_t>>(3 * width * height, 40);
      for (int object = 0; object < scene.objects; ++object) {
        const int side = scene.side;
        const int x = Random{id}.below(width - side, 2 * object);
        const int y = Random{id}.below(height - side, 2 * object + 1);
        for (int at = 0; at < side * side; ++at)
          (*pixels)[3 * ((y + at / side) * width + x + at % side) + object % 2] = 230;
        coco["annotations"].push_back({{"id", coco["annotations"].size()},
                                       {"image_id", id},
                                       {"category_id", object % classes},
                                       {"bbox", {x, y, side, side}},
                                       {"segmentation", {{x, y, x + side, y, x + side, y + side, x, y + side}}}});
      }
      const std::string name = fmt::format("{}-{}.png", fs::path(file).stem().string(), id);
      write_image(folder_ / name, {scene.size, {pixels, pixels->data()}});
      coco["images"].push_back({{"id", id}, {"file_name", name}, {"width", width}, {"height", height}});
    }
    folder_.write(file, coco.dump());
  }

  static Arguments train_command(const std::string& run, const Arguments& more = {}) {
    return Arguments{"train", "tiny.yaml", "--out", run, "--threads", "1"} + more;
  }
  static Arguments with_validation() { return settings({"data.val={annotations: data.json, images: .}"}); }

  Outcome train(const std::string& run, const Arguments& more = {}, int status = 0) const {
    return cairn(train_command(run, more), status);
  }

  std::vector<json> lines(const fs::path& log) const {
    std::vector<json> values;
    std::ifstream file(folder_ / log);
    for (std::string line; std::getline(file, line) && !file.eof();) values.push_back(json::parse(line));
    return values;
  }

  // The one line of faults.jsonl.
  json fault(const fs::path& run) const {
    const std::vector<json> faults = lines(run / "faults.jsonl");
    EXPECT_EQ(faults.size(), 1U);
    return faults.empty() ? json::object() : faults[0];
  }

  std::vector<fs::path> checkpoints(const fs::path& run) const {
    std::vector<fs::path> files;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder_ / run / "checkpoints", absent)) {
      if (entry.path().extension() == ".safetensors") files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
  }

  // The same bytes in the model, and the same lines in the log but for their times.
  void expect_same_result(const fs::path& run, const fs::path& reference) const {
    EXPECT_TRUE(read_file(folder_ / run / "model.safetensors") == read_file(folder_ / reference / "model.safetensors"));
    const auto untimed = [&](const fs::path& of) {
      std::vector<json> log = lines(of / "metrics.jsonl");
      for (json& line : log) {
        line.erase("seconds");
        line.erase("ranks");
      }
      return log;
    };
    EXPECT_EQ(untimed(run), untimed(reference));
  }

  void wait_for_iteration(Process& process, const fs::path& run, std::size_t iteration) const {
    while (process.running() && lines(run / "metrics.jsonl").size() < iteration) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  static std::vector<pid_t> workers_of(const Process& supervisor) {
    std::vector<pid_t> children;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      if (std::isdigit(entry.path().filename().c_str()[0]) == 0) continue;
      const pid_t pid = std::stoi(entry.path().filename());
      if (parent_of(pid) == supervisor.pid()) children.push_back(pid);
    }
    std::ranges::sort(children);
    return children;
  }

  static void expect_gone(const std::vector<pid_t>& processes) {
    for (const pid_t pid : processes) {
      for (int tries = 0; tries < 1000 && parent_of(pid) != 0; ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      EXPECT_EQ(parent_of(pid), 0);
    }
  }

 private:
  // 0 once it has ended.
  static pid_t parent_of(pid_t pid) {
    std::string field;
    char state = 'Z';
    pid_t parent = 0;
    std::ifstream(fmt::format("/proc/{}/stat", pid)) >> field >> field >> state >> parent;
    return state == 'Z' ? 0 : parent;
  }
};

}  // namespace cairn::test
