#include "tools/train/worker.h"

#include <limits>
#include <ranges>
#include <utility>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "engine/io/console.h"
#include "tools/detection/initial_weights.h"
#include "tools/train/data_changes.h"
#include "tools/train/events.h"
#include "tools/train/resume.h"
#include "tools/train/review.h"
#include "tools/train/training.h"

namespace cairn {
namespace {

constexpr std::size_t kListedProblems = 10;

void introduce(const Job& job, int iteration) {
  for (const std::string& line : review_lines(job, review(job), kListedProblems)) say(line);
  say(fmt::format("{} {} images of {} class{} on {}{}, in {} MiB{}", iteration == 0 ? "Training on" : "Continuing with",
                  job.loader->usable_images(), job.train.classes.size(), job.train.classes.size() == 1 ? "" : "es",
                  job.seat.ranks > 1 ? fmt::format("{} ranks of ", job.seat.ranks) : "", job.device->name(),
                  needed_bytes(job) >> 20, iteration == 0 ? "" : fmt::format(", after iteration {}", iteration)));
}

// Makes the folder that of this job, at this iteration.
void prepare_folder(const RunFolder& folder, const Job& job, int iteration, const std::vector<Difference>& changes) {
  const Machine before = folder.machine();
  const Machine now{job.seat.ranks, job.seat.first_ranks, job.seat.threads, job.device->name()};
  if (iteration > 0 && before.ranks != 0 && (before.ranks != now.ranks || before.threads != now.threads)) {
    say(fmt::format("note: this run had {} ranks of {} threads and has {} of {}, so its sums round differently",
                    before.ranks, before.threads, now.ranks, now.threads));
  }
  folder.remove_partial_files();
  // A file system that gives no figures has no capacity.
  if (const fs::space_info disk = fs::space(folder.path); disk.capacity != 0) require_disk(job, folder, disk.available);
  append_line(folder.metrics(), "");
  write_file(folder.config(), to_yaml(job.config));
  folder.record(now);
  record_data(folder, job.train);
  trim_log(folder.metrics(), iteration);
  trim_log(folder.validation(), iteration);
  trim_log(folder.rescored(), iteration);
  if (fs::exists(folder.left_out())) {  // in whole lines again, for more to follow
    std::string lines;
    for (const DamagedImage& damage : read_damages(folder.left_out())) lines += json_line(damage);
    write_file(folder.left_out(), lines);
  }
  begin_events(folder, iteration);
  for (const auto& [key, was, is] : changes) {
    append_line(folder.changes(), json_line({{"iteration", iteration}, {"key", key}, {"before", was}, {"after", is}}));
  }
}

// One rank, from its orders to its last iteration.
class Rank {
 public:
  Rank(const Orders& orders, Heartbeat& heartbeat) : orders_(orders), folder_(orders.folder), heartbeat_(heartbeat) {}

  Ending run() {
    const Damages damages = read_damages(folder_.left_out());
    Job& job = job_.emplace(orders_.config, orders_.seat, damages);
    heartbeat_.device.assign({job.device->name()});
    const Target target = job.device->target();
    heartbeat_.on_gpu = target == Target::cuda || target == Target::strict;
    require_memory(job, job.device->free_bytes() / (target == Target::cuda ? 1 : job.seat.ranks_on_host));
    if (leads() && orders_.purpose == Purpose::train && folder_.has_begun()) require_same_run(folder_, job);

    const CheckpointFile start = agree_on_start();
    const std::vector<Difference> changes = load_state(start);
    recall_damages(job, damages);
    // Changed settings are saved at once, so that they count as changed only once.
    const bool saved = changes.empty() || start.iteration == 0;
    training_.emplace(orders_, job, *memory_, *collective_, heartbeat_, start.iteration, saved);
    heartbeat_.beat(Activity::starting);
    if (leads() && !orders_.inspection) introduce(job, start.iteration);
    if (leads()) announce(changes, job.config.solver, start.iteration);
    if (leads() && !replays()) prepare_folder(folder_, job, start.iteration, changes);
    if (!replays() &&
        std::ranges::contains(changes | std::views::transform(&Difference::key), OnResume::rescored, on_resume))
      training_->score_best_again();
    return training_->run();
  }

 private:
  bool leads() const { return orders_.seat.rank == 0; }
  bool replays() const { return orders_.purpose == Purpose::replay; }

  // The first rank chooses. Iteration 0 is the first weights.
  CheckpointFile agree_on_start() {
    const int latest = replays() ? orders_.inspection->first - 1 : std::numeric_limits<int>::max();
    CheckpointFile start;
    if (leads())
      start = find_checkpoint(folder_, latest, replays() ? Damage::leave : Damage::set_aside).value_or(start);
    heartbeat_.beat(Activity::waiting);
    collective_ = open_collective(*job_->device, orders_.membership);
    start.iteration = std::stoi(collective_->all_gather(std::to_string(start.iteration))[0]);
    start.path = folder_.checkpoints() / collective_->all_gather(start.path.filename().string())[0];
    heartbeat_.beat(Activity::starting);
    const int last = *job_->config.solver.iterations;
    if (start.iteration > last) {
      reject("solver.iterations is {}, but {} has done {} already", last, folder_.path.string(), start.iteration);
    }
    return start;
  }

  // All that the run has ever left out, even after this checkpoint, so that it repeats itself.
  void recall_damages(Job& job, const Damages& damages) {
    using Json = nlohmann::ordered_json;
    const Json own = leads() ? damages : Damages{};
    heartbeat_.beat(Activity::waiting);
    for (const Json& line : Json::parse(collective_->all_gather(json_line(own))[0])) job.reader->leave_out(line);
    heartbeat_.beat(Activity::starting);
    job.reader->give_up = [this] { return heartbeat_.stop != 0; };
    if (own.empty() || orders_.inspection) return;
    say(fmt::format("note: the damaged images in {} stay left out", folder_.left_out().string()));
  }

  // A run whose checkpoints are gone would lose its logs and its best model. Damaged ones were named instead.
  void require_nothing_to_lose() const {
    const auto is_set_aside = [](const fs::directory_entry& file) { return file.path().extension() == ".damaged"; };
    std::error_code absent;
    const bool damaged = std::ranges::any_of(fs::directory_iterator(folder_.checkpoints(), absent), is_set_aside);
    const fs::path model = fs::exists(folder_.model()) ? folder_.model() : folder_.best();
    if (fs::exists(folder_.model()) || (fs::exists(model) && !damaged)) {
      reject(
          "{} has a model but no checkpoint, and starting it again would overwrite that. To train on from it, "
          "start a new run with model.weights set to {}",
          folder_.path.string(), model.string());
    }
    if (fs::exists(folder_.saved_mark()) && !damaged) {
      reject(
          "{} has lost its checkpoints, and starting it again would cut its logs. Put them back, or choose another "
          "--out",
          folder_.path.string());
    }
  }

  // Returns the settings that have changed since.
  std::vector<Difference> load_state(const CheckpointFile& start) {
    memory_.emplace(*job_, &heartbeat_.position);
    if (start.iteration == 0) {
      if (!replays()) require_nothing_to_lose();
      const bool resumed = orders_.purpose == Purpose::resume;
      set_initial_weights(memory_->weights, job_->config);
      return resumed ? differences(load_config(folder_.config()), job_->config) : std::vector<Difference>{};
    }
    const TensorFile checkpoint(start.path);
    std::vector<Difference> changes = changes_since(checkpoint, *job_, folder_);
    load_checkpoint(checkpoint, *memory_);
    return changes;
  }

  const Orders& orders_;
  const RunFolder& folder_;
  Heartbeat& heartbeat_;
  std::optional<Job> job_;
  std::unique_ptr<Collective> collective_;
  std::optional<TrainingMemory> memory_;
  std::optional<Training> training_;
};

// No destructor runs: after a fault of a device or of a peer, one could wait for ever.
[[noreturn]] void end(Heartbeat& heartbeat, Ending ending, const char* finding = "") {
  heartbeat.finding.assign({finding});
  std::fflush(nullptr);
  heartbeat.ending = ending;
  _exit(std::to_underlying(ending));
}

}  // namespace

void work(const Orders& orders, Heartbeat& heartbeat) {
  Rank rank(orders, heartbeat);
  try {
    end(heartbeat, rank.run());
  } catch (const FaultNoticed& fault) {
    heartbeat.verdict = fault.verdict;
    end(heartbeat, Ending::noticed, fault.what());
  } catch (const UnsoundState& state) {
    // A bad momentum takes a step to reach the weights.
    heartbeat.verdict = {FaultKind::non_finite, orders.seat.rank, {state.iteration, Stage::update}, -1, 1};
    end(heartbeat, Ending::noticed, state.what());
  } catch (const InputError& error) {
    end(heartbeat, Ending::bad_input, error.what());
  } catch (const fs::filesystem_error& error) {
    end(heartbeat, Ending::bad_input, error.what());
  } catch (const DeviceLost& error) {
    end(heartbeat, Ending::device_lost, error.what());
  } catch (const PeerLost& error) {
    end(heartbeat, Ending::peer_lost, error.what());
  } catch (const std::exception& error) {
    end(heartbeat, Ending::failed, error.what());
  }
}

}  // namespace cairn
