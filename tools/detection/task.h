#pragma once

#include "data/loader/loader.h"
#include "engine/train/replica.h"
#include "tools/detection/programs.h"

namespace cairn {

// Training an R-CNN: a config that is resolved for a device and its data.
class DetectionTask final : public Task {
 public:
  DetectionTask(Config given, const TaskContext& context, const RunFolder& folder = {});

  Blueprint plan_step(int micro_batch_size) const override;
  void initialize(Weights& weights) const override;
  MicroBatch load(int iteration, int micro_batch, const ReadItem& read) const override;
  std::vector<std::string> items(int iteration, int micro_batch) const override;
  std::vector<Difference> changes_since(const std::string& earlier, const fs::path& file) const override;
  OnResume on_resume(const std::string& key) const override { return cairn::on_resume(key); }
  Validator validator(const Replica& replica, Store& store, Collective& collective, Runner& runner) const override;
  std::vector<std::string> warnings() const override;
  std::string loss_label(const std::string& loss) const override;
  void record_data(const RunFolder& folder) const override;
  std::string describe_data_changes(const RunFolder& folder) const override;

  // Nothing for an image that is left out.
  std::optional<Image> read(const ImageRecord& record, const ReadItem& read_item) const;
  // Makes room for inference in the step's arena.
  const Blueprint& add_inference() { return spec.other_graphs.emplace_back(inference = plan_inference(config)); }

  Config config;
  DataOptions data;  // config.data, as this run reads it
  Dataset train;
  std::optional<Dataset> val;
  std::optional<TrainLoader> loader;
  std::optional<TrainLoader> val_loader;  // single images at the test size; unset where a loss cannot be had
  Blueprint losses;                       // these two are validation's
  Blueprint inference;

 private:
  void load_datasets(const Damages& left_out);
  void plan_validation();
};

Job detection_job(const Config& config, const RunFolder& folder = {}, Purpose purpose = Purpose::train);
// Of a replica of such a job.
inline DetectionTask& detection_task(const Replica& replica) { return dynamic_cast<DetectionTask&>(*replica.task); }

// The paths of some of a data set's images.
std::vector<std::string> image_paths(const Dataset& dataset, const std::vector<int>& images);

}  // namespace cairn
