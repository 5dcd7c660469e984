#include <limits>
#include <utility>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "engine/io/console.h"
#include "engine/train/events.h"
#include "engine/train/process.h"
#include "engine/train/resume.h"
#include "engine/train/training.h"

namespace cairn {
namespace {

void introduce(const Replica& replica, int iteration) {
  for (const std::string& line : replica.task->warnings()) say(line);
  say(fmt::format(
      "{} {} on {}{}, in {} MiB{}", iteration == 0 ? "Training on" : "Continuing with", replica.spec.data.title,
      replica.rank.world_size > 1 ? fmt::format("{} ranks of ", replica.rank.world_size) : "", replica.device->name(),
      needed_bytes(replica) >> 20, iteration == 0 ? "" : fmt::format(", after iteration {}", iteration)));
}

// Makes the folder that of this job, at this iteration.
void prepare_folder(const RunFolder& folder, const Replica& replica, int iteration,
                    const std::vector<Difference>& changes, const Damages& damages) {
  const Machine before = folder.machine();
  const Machine now{replica.rank.world_size, replica.rank.first_world_size, replica.rank.threads,
                    replica.device->name()};
  if (iteration > 0 && before.ranks != 0 && (before.ranks != now.ranks || before.threads != now.threads)) {
    say(fmt::format("note: this run had {} ranks of {} threads and has {} of {}, so its sums round differently",
                    before.ranks, before.threads, now.ranks, now.threads));
  }
  folder.remove_partial_files();
  // A file system that gives no figures has no capacity.
  if (const fs::space_info disk = fs::space(folder.path); disk.capacity != 0)
    require_disk(replica, folder, disk.available);
  append_line(folder.metrics(), "");
  write_file(folder.config(), replica.spec.config);
  folder.record(now);
  replica.task->record_data(folder);
  trim_log(folder.metrics(), iteration);
  trim_log(folder.validation(), iteration);
  trim_log(folder.rescored(), iteration);
  if (fs::exists(folder.left_out())) {  // in whole lines again, for more to follow
    std::string lines;
    for (const DamagedItem& damage : damages) lines += json_line(damage);
    write_file(folder.left_out(), lines);
  }
  begin_events(folder, iteration);
  for (const auto& [key, was, is] : changes) {
    append_line(folder.changes(), json_line({{"iteration", iteration}, {"key", key}, {"before", was}, {"after", is}}));
  }
}

// One rank, from its start to its last iteration.
class RankMain {
 public:
  RankMain(const Job& job, Heartbeat& heartbeat) : job_(job), folder_(job.folder), heartbeat_(heartbeat) {}

  Ending run() {
    const Damages damages = read_damages(folder_.left_out());
    Replica& replica = replica_.emplace(job_, damages);
    heartbeat_.device.assign({replica.device->name()});
    heartbeat_.base_learning_rate = replica.spec.optimizer->base_learning_rate();
    const Target target = replica.device->target();
    heartbeat_.on_gpu = target == Target::cuda || target == Target::strict;
    require_memory(replica, replica.device->free_bytes() / (target == Target::cuda ? 1 : replica.rank.local_size));
    if (leads() && job_.purpose == Purpose::train && folder_.has_begun()) require_same_run(folder_, replica);

    const CheckpointFile start = agree_on_start();
    const std::vector<Difference> changes = load_state(start);
    recall_damages(replica, damages);
    // Changed settings are saved at once, so that they count as changed only once.
    const bool saved = changes.empty() || start.iteration == 0;
    training_.emplace(replica, *memory_, *collective_, heartbeat_, start.iteration, saved);
    heartbeat_.beat(Activity::starting);
    if (leads() && !job_.inspection) introduce(replica, start.iteration);
    if (leads()) announce(changes, *replica.task, start.iteration);
    if (leads() && !replays()) prepare_folder(folder_, replica, start.iteration, changes, damages);
    const auto rescores = [&](const Difference& change) {
      return replica.task->on_resume(change.key) == OnResume::rescored;
    };
    return training_->run(!replays() && std::ranges::any_of(changes, rescores));
  }

 private:
  bool leads() const { return job_.rank.index == 0; }
  bool replays() const { return job_.purpose == Purpose::replay; }

  // The first rank chooses. Iteration 0 is the initial weights.
  CheckpointFile agree_on_start() {
    const int latest = replays() ? job_.inspection->first - 1 : std::numeric_limits<int>::max();
    CheckpointFile start;
    if (leads()) start = find_checkpoint(folder_, latest, replays() ? Damage::leave : Damage::set_aside);
    heartbeat_.beat(Activity::waiting);
    const Rank& rank = job_.rank;
    collective_ = open_collective(*replica_->device,
                                  {rank.index, rank.world_size, rank.world_size == rank.local_size, job_.rendezvous});
    start.iteration = std::stoi(collective_->all_gather(std::to_string(start.iteration))[0]);
    start.path = folder_.checkpoints() / collective_->all_gather(start.path.filename().string())[0];
    heartbeat_.beat(Activity::starting);
    const int last = replica_->spec.iterations;
    if (start.iteration > last) {
      reject("solver.iterations is {}, but {} has done {} already", last, folder_.path.string(), start.iteration);
    }
    return start;
  }

  // All that the run has ever left out, even after this checkpoint, so that it repeats itself.
  void recall_damages(Replica& replica, const Damages& damages) {
    using Json = nlohmann::ordered_json;
    const Json own = leads() ? damages : Damages{};
    heartbeat_.beat(Activity::waiting);
    for (const Json& line : Json::parse(collective_->all_gather(json_line(own))[0])) replica.left_out.add(line);
    heartbeat_.beat(Activity::starting);
    replica.left_out.give_up = [this] { return heartbeat_.stop != 0; };
    if (own.empty() || job_.inspection) return;
    say(fmt::format("note: the damaged files in {} stay left out", folder_.left_out().string()));
  }

  // A run whose checkpoints are gone would lose its logs and its best model. Damaged ones were named instead.
  void require_nothing_to_lose() const {
    const auto is_set_aside = [](const fs::directory_entry& file) { return file.path().extension() == ".damaged"; };
    std::error_code absent;
    const bool damaged = std::ranges::any_of(fs::directory_iterator(folder_.checkpoints(), absent), is_set_aside);
    const fs::path model = fs::exists(folder_.model()) ? folder_.model() : folder_.best();
    if (fs::exists(folder_.model()) || (fs::exists(model) && !damaged)) {
      const std::string& key = job_.wording.warm_start;
      reject("{} has a model but no checkpoint, and starting it again would overwrite that.{}", folder_.path.string(),
             key.empty() ? ""
                         : fmt::format(" To train on from it, start a new run with {} set to {}", key, model.string()));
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
    memory_.emplace(*replica_, &heartbeat_.position);
    if (start.iteration == 0) {
      if (!replays()) require_nothing_to_lose();
      replica_->task->initialize(memory_->weights);
      return job_.purpose == Purpose::resume ? changes_since(folder_, *replica_) : std::vector<Difference>{};
    }
    const TensorFile checkpoint(start.path);
    std::vector<Difference> changes = changes_since(checkpoint, *replica_, folder_);
    load_checkpoint(checkpoint, *replica_->spec.optimizer, *memory_);
    return changes;
  }

  const Job& job_;
  const RunFolder& folder_;
  Heartbeat& heartbeat_;
  std::optional<Replica> replica_;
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

void work(const Job& job, Heartbeat& heartbeat) {
  RankMain rank(job, heartbeat);
  try {
    end(heartbeat, rank.run());
  } catch (const FaultNoticed& noticed) {
    heartbeat.fault = noticed.fault;
    end(heartbeat, Ending::noticed, noticed.what());
  } catch (const NonFiniteState& state) {
    // A bad momentum takes a step to reach the weights.
    heartbeat.fault = {FaultKind::non_finite, job.rank.index, {state.iteration, Stage::update}, -1, 1};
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
