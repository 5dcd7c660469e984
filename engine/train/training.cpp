#include "engine/train/training.h"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "engine/io/console.h"
#include "engine/runtime/weights_file.h"
#include "engine/train/events.h"
#include "engine/train/resume.h"

namespace cairn {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::chrono::minutes kCheckpointInterval{10};

// `metric` is a dotted path into the scores.
std::optional<double> metric_of(const nlohmann::ordered_json& scores, std::string metric) {
  std::ranges::replace(metric, '.', '/');
  const nlohmann::ordered_json::json_pointer path("/" + metric);
  return scores.contains(path) && scores[path].is_number() ? std::optional(scores[path].get<double>()) : std::nullopt;
}

}  // namespace

bool Training::BestScore::add(int iteration, std::optional<double> score) {
  const bool better = score && (!best || *score > *best);
  if (better) best = score;
  since = better ? 0 : since + (iteration > rescored ? 1 : 0);
  validated = iteration;
  return better;
}

Training::Training(Replica& replica, TrainingMemory& memory, Collective& collective, Heartbeat& heartbeat,
                   int iteration, bool saved)
    : job_(replica.job),
      replica_(replica),
      memory_(memory),
      collective_(collective),
      heartbeat_(heartbeat),
      writes_(job_.purpose != Purpose::replay && replica.rank.index == 0),
      last_(job_.purpose == Purpose::replay ? job_.inspection->last.iteration : replica.spec.iterations),
      iteration_(iteration),
      saved_(saved ? iteration : -1),
      runner_(heartbeat, replica.rank.index, job_.injections, job_.inspection),
      stepper_(replica, memory, collective, runner_, iteration + 1),
      monitor_(replica, collective, heartbeat, stepper_.labels(), writes_ ? job_.folder : RunFolder{}, background_),
      writer_(background_, job_.folder.checkpoints(), memory.weights.layout(), job_.options.checkpoint.keep),
      background_(storage_patience(job_.options.watchdog.seconds)) {
  heartbeat.iteration = iteration;
  if (replica.spec.validate) validator_ = replica.task->validator(replica, memory.store, collective, runner_);
  for (const auto& line : read_log(job_.folder.metrics(), iteration, 5))
    monitor_.remember(line.value("grad_norm", 0.0));

  // The other ranks may not see the first one's files at once.
  const Json own = Json::array(
      {read_log(job_.folder.validation(), iteration, SIZE_MAX), read_log(job_.folder.rescored(), iteration, 1)});
  const Json logs = Json::parse(gather(own.dump())[0]);
  for (const Json& line : logs[1]) {
    best_score_ = {.best = metric_of(line, "score"), .rescored = line["iteration"]};
    validations_ = std::min(line["validations"].get<std::size_t>(), logs[0].size());
  }
  for (; validator_ && validations_ < logs[0].size(); ++validations_) {
    const Json& line = logs[0][validations_];
    best_score_.add(line["iteration"], metric_of(line, replica.spec.validate->metric));
  }
}

// What is inspected may end the worker, so the state before it is saved first.
bool Training::precedes_inspection(int iteration) const {
  return job_.inspection && iteration == job_.inspection->first - 1;
}

bool Training::is_checkpoint_due(int iteration) const {
  const std::optional<int>& every = job_.options.checkpoint.every;
  return (every && iteration % *every == 0) || iteration == last_ || requests_.checkpoint || requests_.stop != 0 ||
         precedes_inspection(iteration);
}

bool Training::is_validation_due(int iteration) const {
  if (!validator_ || iteration <= best_score_.validated) return false;
  const bool scheduled = iteration % *replica_.spec.validate->every == 0 || iteration >= replica_.spec.iterations;
  if (job_.purpose != Purpose::replay) return scheduled;
  return scheduled && iteration == last_ &&
         (job_.inspection->last.is_validation() || job_.inspection->whole_validation);
}

bool Training::is_out_of_patience() const {
  if (!validator_ || job_.purpose == Purpose::replay) return false;
  const std::optional<int>& patience = replica_.spec.validate->patience;
  return patience && best_score_.since >= *patience;
}

bool Training::must_pause(int iteration) const {
  // A CPU has nothing to overlap. By keeping up, it holds a logged state when it loses another rank.
  if (job_.launched && !replica_.device->is_like_gpu()) return true;
  return is_checkpoint_due(iteration) || is_validation_due(iteration) || runner_.inspects(iteration);
}

Ending Training::run(bool rescore) {
  try {
    if (rescore) score_best_again();
    return train();
  } catch (const PeerLost&) {
    if (job_.launched && writes_ && iteration_ > 0 && stepper_.updated() == iteration_) {
      write_checkpoint(download_weights());
      background_.wait();
    }
    throw;
  } catch (const StorageError& error) {
    reject("{}\nOnce that is mended, this goes on from the last checkpoint:\n  {}", error.what(), job_.wording.resume);
  }
}

Ending Training::train() {
  if (requests_.stop != 0) {  // while the best model was scored
    heartbeat_.stop = requests_.stop;
    return Ending::stopped;
  }
  checkpoint();
  background_.wait();
  if (is_validation_due(iteration_)) validate();
  heartbeat_.completed = iteration_;

  std::future<StepMetrics> pending;
  for (int next = iteration_ + 1; next <= last_; ++next) {
    if (!pending.valid() && (requests_.stop != 0 || is_out_of_patience())) break;
    std::future<StepMetrics> earlier =
        std::exchange(pending, stepper_.launch(job_.asked.profile ? Timing::nodes : Timing::phases));
    if (earlier.valid()) finish(std::move(earlier));
    if (!must_pause(next)) continue;
    finish(std::exchange(pending, {}));
    pause();
  }

  checkpoint();
  writer_.snapshot() = {};  // waits for the write, and makes room for the model's copy
  if (job_.asked.profile && writes_) {
    monitor_.write_profile();
    say(fmt::format("A checkpoint held training up for {:.3f} s at most.", longest_save_.count()));
  }
  const bool stopped = requests_.stop != 0 && (iteration_ < last_ || is_validation_due(iteration_));
  if (writes_ && stopped) {
    say(fmt::format("Stopped after iteration {}, which is saved. To go on:\n  {}", iteration_, job_.wording.resume));
  }
  if (writes_ && !stopped) write_model(job_.folder.model());
  if (replica_.rank.index == 0 && !stopped) print_result();
  gather("");
  if (stopped) heartbeat_.stop = requests_.stop;
  return stopped ? Ending::stopped : Ending::done;
}

void Training::fail_together(const FaultNoticed& fault) {
  background_.wait();
  gather("");   // no rank ends before the first has saved
  throw fault;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

void Training::finish(std::future<StepMetrics> step) {
  const StepMetrics metrics = step.get();
  const bool overdue = writes_ && !job_.options.checkpoint.every && Clock::now() - saved_at_ > kCheckpointInterval;
  Agreement agreement = monitor_.share(metrics, {heartbeat_.stop, overdue});
  if (agreement.fault) {
    const RunName& run = agreement.fault->fault.run;
    heartbeat_.show_items(run, replica_.task->items(run.iteration, run.item));
    if (agreement.withheld) checkpoint();
    fail_together(*agreement.fault);
  }
  background_.poll();
  leave_out(agreement.damages);
  iteration_ = metrics.iteration;
  loss_ = agreement.loss;
  requests_.stop = std::max(requests_.stop, agreement.requests.stop);
  requests_.checkpoint |= agreement.requests.checkpoint;
}

void Training::leave_out(const Damages& damages) {
  for (const DamagedItem& damage : damages) {
    if (!replica_.left_out.add(damage) || !writes_) continue;
    say(fmt::format("warning: {}. It is left out from iteration {} on.", damage.cause, damage.iteration));
    background_.post([this, line = json_line(damage)] { append_line(job_.folder.left_out(), line); });
  }
}

void Training::write_model(const fs::path& path) {
  heartbeat_.beat(Activity::saving);
  with_patience(storage_patience(job_.options.watchdog.seconds),
                [&] { save_weights(path, memory_.weights, replica_.spec.model_metadata); });
}

void Training::pause() {
  if (is_checkpoint_due(iteration_)) {
    checkpoint();
    longest_save_ = std::max<std::chrono::duration<double>>(longest_save_, Clock::now() - saved_at_);
  }
  if (precedes_inspection(iteration_) || runner_.inspects(iteration_)) background_.wait();
  if (is_validation_due(iteration_) && requests_.stop == 0) validate();
  heartbeat_.completed = iteration_;
}

void Training::checkpoint() {
  requests_.checkpoint = false;
  saved_at_ = Clock::now();
  if (std::exchange(saved_, iteration_) == iteration_ || job_.purpose == Purpose::replay) return;
  Snapshot& snapshot = download_weights();
  if (replica_.rank.world_size > 1) {
    const auto hash = XXH3_64bits(snapshot.weights.data(), snapshot.weights.size() * sizeof(float));
    const std::vector<std::string> hashes = gather(std::to_string(hash));
    const std::string usual = std::ranges::max(hashes, {}, [&](auto& one) { return std::ranges::count(hashes, one); });
    const auto odd = std::ranges::find_if(hashes, [&](const std::string& one) { return one != usual; });
    if (odd != hashes.end()) {
      const auto rank = static_cast<int>(odd - hashes.begin());
      throw FaultNoticed({FaultKind::mismatch, rank, {iteration_, Stage::update}},
                         fmt::format("the weights of rank {} are not those of {}", rank,
                                     hashes.size() > 2 ? "the others" : "rank 0, and either may be wrong"));
    }
    heartbeat_.beat(Activity::saving);
  }
  if (writes_) write_checkpoint(snapshot);
}

void Training::download(const std::string& buffer, std::vector<float>& to) const {
  to.resize(memory_.store.at(buffer).size() / sizeof(float));
  replica_.device->download(to.data(), memory_.store.at(buffer).data(), to.size() * sizeof(float));
}

Snapshot& Training::download_weights() {
  heartbeat_.beat(Activity::saving);
  Snapshot& snapshot = writer_.snapshot();
  download(Weights::kBuffer, snapshot.weights);
  return snapshot;
}

void Training::write_checkpoint(Snapshot& snapshot) {
  for (const std::string& name : replica_.spec.optimizer->state()) download(name, snapshot.state[name]);
  snapshot.iteration = iteration_;
  snapshot.metadata = checkpoint_metadata(replica_, iteration_);
  // No checkpoint may be ahead of the logs, even after a power cut.
  background_.post([folder = job_.folder] {
    for (const fs::path& log : {folder.metrics(), folder.validation(), folder.left_out(), folder.rescored()})
      sync_log(log);
  });
  writer_.write();
  background_.post([mark = job_.folder.saved_mark()] { append_line(mark, ""); });
}

// Nothing if the run was asked to stop meanwhile.
std::optional<Validation> Training::examine() {
  std::optional<Validation> validation;
  try {
    validation = validator_(iteration_);
  } catch (const FaultNoticed&) {
    if (replica_.rank.world_size == 1) checkpoint();
    background_.wait();
    throw;
  }
  if (!validation) {
    requests_.stop = heartbeat_.stop != 0 ? heartbeat_.stop.load() : SIGTERM;
  } else if (validation->unreadable) {
    checkpoint();
    fail_together(*validation->unreadable);
  } else {
    leave_out(validation->damages);
  }
  return validation;
}

// The old scores cannot be compared with the new, so the best model sets a new best score.
void Training::score_best_again() {
  if (!validator_ || validations_ == 0) return;
  std::optional<double> figure;
  if (fs::exists(job_.folder.best())) {
    // Nothing may be saved while the memory holds other weights.
    const int saved = std::exchange(saved_, iteration_);
    std::vector<float> latest;
    download(Weights::kBuffer, latest);
    load_weights(memory_.weights, TensorFile(job_.folder.best()));
    const std::optional<Validation> validation = examine();
    if (!validation) return;  // and as nothing is saved, the next resume finds the same changes
    replica_.device->upload(memory_.store.at(Weights::kBuffer).data(), latest.data(), latest.size() * sizeof(float));
    saved_ = saved;
    figure = metric_of(Json::parse(gather(validation->scores)[0]), replica_.spec.validate->metric);
  }
  best_score_ = {.best = figure, .rescored = iteration_};
  if (!writes_) return;
  const Json line{{"iteration", iteration_}, {"validations", validations_}, {"score", figure ? Json(*figure) : Json()}};
  background_.post([this, line] { append_line(job_.folder.rescored(), json_line(line)); });
  if (figure) say(fmt::format("The best model now scores {} {:.1f}.", replica_.spec.validate->metric, 100 * *figure));
}

std::vector<std::string> Training::gather(std::string bytes) {
  heartbeat_.beat(Activity::waiting);
  return collective_.all_gather(std::move(bytes));
}

void Training::validate() {
  const std::optional<Validation> validation = examine();
  if (!validation) return;
  const Json scores = Json::parse(gather(validation->scores)[0]);
  const std::string& metric = replica_.spec.validate->metric;
  const std::optional<double> figure = metric_of(scores, metric);
  const bool best = best_score_.add(iteration_, figure);
  if (best) {
    // No resume may start before the best model, or its line in the log would be dropped.
    checkpoint();
    background_.wait();
  }
  ++validations_;
  if (!writes_) return;

  if (best) write_model(job_.folder.best());
  Json line{{"iteration", iteration_}, {"loss", validation->loss ? Json(*validation->loss) : Json()}};
  line.update(scores);
  const RunFolder& folder = job_.folder;
  background_.post([&folder, scores] { write_file(folder.scores(), json_line(scores)); });
  if (validation->save) background_.post(validation->save);
  background_.post([&folder, line] { append_line(folder.validation(), json_line(line)); });
  background_.post([&folder, line] { append_events(folder, "validation", line); }, BackgroundWriter::Need::optional);
  table_ = validation->table;
  say(fmt::format("validation at iteration {}: {}{} {}{}", iteration_,
                  validation->loss ? fmt::format("loss {:.3f}, ", *validation->loss) : "", metric,
                  figure ? fmt::format("{:.1f}", 100 * *figure) : "has no ground truth", best ? " (best)" : ""));
  if (!validation->note.empty() && iteration_ >= last_) say(validation->note);
}

void Training::print_result() const {
  const RunFolder& folder = job_.folder;
  if (job_.purpose == Purpose::replay) {
    const auto logged = read_log(folder.metrics(), last_, 1);
    const Json recorded = !logged.empty() && logged[0]["iteration"] == last_ ? logged[0]["loss"] : Json();
    if (job_.asked.json)
      fmt::print("{}", json_line({{"iteration", last_}, {"loss", loss_}, {"recorded_loss", recorded}}));
    say(fmt::format("Iteration {} passes every check. Its loss is {}{}.", last_, loss_,
                    recorded.is_null()  ? ""
                    : recorded == loss_ ? ", as recorded"
                                        : ", and was recorded as " + recorded.dump()));
    return;
  }

  const Json scores = validator_ ? Json::parse(std::ifstream(folder.scores()), nullptr, false) : Json();
  if (job_.asked.json) {
    fmt::print("{}", json_line({{"iterations", iteration_},
                                {"model", folder.model().string()},
                                {"scores", scores.is_object() ? scores : Json()}}));
  } else {
    fmt::print("{}", table_);
  }
  std::fflush(stdout);
  if (iteration_ < last_) say(fmt::format("Stopped early, after {} validations without a gain.", best_score_.since));
  say(fmt::format("Trained {} iterations. The model is {}", iteration_, folder.model().string()));
}

}  // namespace cairn
