#pragma once

#include "tests/support/configs.h"
#include "tests/support/training.h"

namespace cairn::test {

// Only the first image of every three has keypoints, and only the first of every four has DensePose's points.
class Poses : public TrainingTest {
 protected:
  Poses() {
    coco_ = json::parse(read_file(folder_ / "data.json"));
    for (json& item : coco_["annotations"]) {
      const int x = item["bbox"][0];
      const int y = item["bbox"][1];
      const int image = item["image_id"];
      if (image % 3 == 0) item["keypoints"] = {x + 12, y + 2, 2, x + 20, y + 20, 1, 0, 0, 0};
      if (image % 4 != 0) continue;
      item.update(json::parse(R"({"dp_x": [30, 200], "dp_y": [60, 128], "dp_I": [1.0, 24.0], "dp_U": [0.2, 0.9],
          "dp_V": [0.5, 0.1], "dp_masks": [[], {"size": [256, 256], "counts": [1000, 60000, 4536]}]})"));
    }
    folder_.write("unnamed.json", coco_.dump());
    coco_["categories"][0]["keypoints"] = {"top", "left", "right"};
    folder_.write("data.json", coco_.dump());
  }

  static Arguments keypoints() { return settings({"model.keypoints={convs: 1, channels: 8}"}); }
  static Arguments densepose() { return settings({"model.densepose={convs: 1, channels: 8}", "input.flip=0"}); }

  // What `cairn init` makes of `coco_` less the fields that start with `without`. The config passes `cairn check`.
  Config init(const std::string& without) const {
    json coco = coco_;
    for (json& item : coco["annotations"]) {
      std::erase_if(item.get_ref<json::object_t&>(),
                    [&](const auto& field) { return field.first.starts_with(without); });
    }
    folder_.write("data.json", coco.dump());
    for (const char* file : {"unnamed.json", "c.yaml", "c.train.txt", "c.val.txt"}) fs::remove(folder_ / file);
    cairn({"init", ".", "--out", "c.yaml", "--set=device=cpu"});
    cairn({"check", "c.yaml", "--set=device=cpu"});
    return load_config(folder_ / "c.yaml");
  }

  // What `cairn check` says once the first `most` objects that have the first of these fields are given them.
  std::string check_with(const Arguments& head, const char* fields, int status, int most = 100) const {
    json coco = coco_;
    const json values = json::parse(fields);
    for (json& item : coco["annotations"]) {
      if (item.contains(values.begin().key()) && most-- > 0) item.update(values);
    }
    folder_.write("data.json", coco.dump());
    const Outcome outcome = cairn(Arguments{"check", "tiny.yaml"} + head, status);
    return outcome.out + outcome.err;
  }

  std::string refusal(const Arguments& head, const std::string& setting) const {
    return train("run", head + settings({setting}), 2).err;
  }

  json coco_;
};

}  // namespace cairn::test
