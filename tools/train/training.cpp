#include "tools/train/training.h"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "tools/model/model_file.h"
#include "tools/report/events.h"
#include "tools/report/saved_detections.h"
#include "tools/train/console.h"
#include "tools/train/resume.h"

namespace cairn {
namespace {

constexpr std::chrono::minutes kCheckpointInterval{10};

// `metric` is a dotted path into the scores.
std::optional<double> metric_of(const nlohmann::ordered_json& scores, std::string metric) {
  std::ranges::replace(metric, '.', '/');
  const nlohmann::ordered_json::json_pointer path("/" + metric);
  return scores.contains(path) && scores[path].is_number() ? std::optional(scores[path].get<double>()) : std::nullopt;
}

}  // namespace

bool Training::Standing::add(int iteration, std::optional<double> score) {
  const bool better = score && (!best || *score > *best);
  if (better) best = score;
  since = better ? 0 : since + 1;
  validated = iteration;
  return better;
}

Training::Training(const Orders& orders, Job& job, TrainingMemory& memory, Collective& collective, Trail& trail,
                   int iteration, bool saved)
    : orders_(orders),
      job_(job),
      memory_(memory),
      collective_(collective),
      trail_(trail),
      writes_(orders.purpose != Purpose::replay && job.seat.rank == 0),
      last_(orders.purpose == Purpose::replay ? orders.inspection->last.iteration : *job.config.solver.iterations),
      iteration_(iteration),
      saved_(saved ? iteration : -1),
      runner_(trail, job.seat.rank, orders.injections, orders.inspection),
      stepper_(job, memory, collective, runner_, iteration + 1),
      monitor_(job, collective, trail, stepper_.labels(), writes_ ? orders.folder : RunFolder{}),
      writer_(orders.folder.checkpoints(), memory.weights.layout(), job.config.checkpoint.keep) {
  trail.iteration = iteration;
  if (job.val) validator_.emplace(job, memory.store, collective, runner_);
  for (const auto& line : read_log(orders.folder.metrics(), iteration, 5))
    monitor_.remember(line.value("grad_norm", 0.0));

  trail.beat(Activity::waiting);
  // The other ranks may not see the first one's files at once.
  const nlohmann::ordered_json history = read_log(orders.folder.validation(), iteration, SIZE_MAX);
  for (const auto& line : nlohmann::ordered_json::parse(collective.all_gather(history.dump())[0])) {
    standing_.add(line["iteration"], metric_of(line, job.config.validate.metric));
  }
}

// What is inspected may end the worker, so the state before it is saved first.
bool Training::precedes_inspection(int iteration) const {
  return orders_.inspection && iteration == orders_.inspection->first - 1;
}

bool Training::is_checkpoint_due(int iteration) const {
  const std::optional<int>& every = job_.config.checkpoint.every;
  return (every && iteration % *every == 0) || iteration == last_ || requests_.checkpoint || requests_.stop != 0 ||
         precedes_inspection(iteration);
}

bool Training::is_validation_due(int iteration) const {
  if (!validator_ || iteration <= standing_.validated) return false;
  const bool scheduled = iteration % *job_.config.validate.every == 0 || iteration >= *job_.config.solver.iterations;
  if (orders_.purpose != Purpose::replay) return scheduled;
  return scheduled && iteration == last_ &&
         (orders_.inspection->last.is_validation() || orders_.inspection->whole_validation);
}

bool Training::is_out_of_patience() const {
  const std::optional<int>& patience = job_.config.validate.patience;
  return orders_.purpose != Purpose::replay && patience && standing_.since >= *patience;
}

bool Training::must_pause(int iteration) const {
  return is_checkpoint_due(iteration) || is_validation_due(iteration) || runner_.inspects(iteration);
}

Ending Training::run() {
  checkpoint();
  writer_.wait();
  if (is_validation_due(iteration_)) validate();
  trail_.completed = iteration_;

  std::future<Reading> pending;
  for (int next = iteration_ + 1; next <= last_; ++next) {
    if (!pending.valid() && (requests_.stop != 0 || is_out_of_patience())) break;
    std::future<Reading> earlier =
        std::exchange(pending, stepper_.launch(orders_.profile ? Timing::nodes : Timing::phases));
    if (earlier.valid()) finish(std::move(earlier));
    if (!must_pause(next)) continue;
    finish(std::exchange(pending, {}));
    pause();
  }

  checkpoint();
  writer_.snapshot() = {};  // waits for the write, and makes room for the model's copy
  if (orders_.profile && writes_) {
    monitor_.write_profile();
    say(fmt::format("A checkpoint held training up for {:.3f} s at most.", longest_save_.count()));
  }
  const bool stopped = requests_.stop != 0 && (iteration_ < last_ || is_validation_due(iteration_));
  if (writes_ && stopped) say(fmt::format("Stopped after iteration {}, which is saved.", iteration_));
  if (writes_ && !stopped) save_model(orders_.folder.model(), memory_.weights, job_.config);
  if (job_.seat.rank == 0 && !stopped) print_result();
  trail_.beat(Activity::waiting);
  collective_.all_gather("");
  if (stopped) trail_.stop = requests_.stop;
  return stopped ? Ending::stopped : Ending::done;
}

void Training::finish(std::future<Reading> step) {
  const Reading reading = step.get();
  const bool overdue = writes_ && !job_.config.checkpoint.every && Clock::now() - saved_at_ > kCheckpointInterval;
  Agreement agreement = monitor_.share(reading, {trail_.stop, overdue});
  if (agreement.fault) {
    const RunName& run = agreement.fault->verdict.run;
    trail_.show_images(run, image_paths(job_.train, job_.loader->images(run.iteration - 1, run.item)));
    if (agreement.withheld) checkpoint();
    writer_.wait();
    trail_.beat(Activity::waiting);
    collective_.all_gather("");  // no rank ends before the first has saved
    throw *agreement.fault;      // NOLINT(misc-throw-by-value-catch-by-reference)
  }
  writer_.poll();
  iteration_ = reading.iteration;
  loss_ = agreement.loss;
  requests_.stop = std::max(requests_.stop, agreement.requests.stop);
  requests_.checkpoint |= agreement.requests.checkpoint;
}

void Training::pause() {
  if (is_checkpoint_due(iteration_)) {
    checkpoint();
    longest_save_ = std::max<std::chrono::duration<double>>(longest_save_, Clock::now() - saved_at_);
  }
  if (precedes_inspection(iteration_) || runner_.inspects(iteration_)) writer_.wait();
  if (is_validation_due(iteration_) && requests_.stop == 0) validate();
  trail_.completed = iteration_;
}

void Training::checkpoint() {
  requests_.checkpoint = false;
  saved_at_ = Clock::now();
  if (std::exchange(saved_, iteration_) == iteration_ || orders_.purpose == Purpose::replay) return;
  trail_.beat(Activity::saving);
  const auto download = [&](const char* name, std::vector<float>& to) {
    to.resize(memory_.store.at(name).size() / sizeof(float));
    job_.device->download(to.data(), memory_.store.at(name).data(), to.size() * sizeof(float));
  };
  Snapshot& snapshot = writer_.snapshot();
  download(Weights::kBuffer, snapshot.weights);

  if (job_.seat.ranks > 1) {
    const auto hash = XXH3_64bits(snapshot.weights.data(), snapshot.weights.size() * sizeof(float));
    trail_.beat(Activity::waiting);
    const std::vector<std::string> hashes = collective_.all_gather(std::to_string(hash));
    const std::string usual = std::ranges::max(hashes, {}, [&](auto& one) { return std::ranges::count(hashes, one); });
    const auto odd = std::ranges::find_if(hashes, [&](const std::string& one) { return one != usual; });
    if (odd != hashes.end()) {
      const auto rank = static_cast<int>(odd - hashes.begin());
      throw FaultNoticed({FaultKind::mismatch, rank, {iteration_, Stage::update}},
                         fmt::format("the weights of rank {} are not those of {}", rank,
                                     hashes.size() > 2 ? "the others" : "rank 0, and either may be wrong"));
    }
    trail_.beat(Activity::saving);
  }
  if (!writes_) return;
  download(TrainingMemory::kMomentum, snapshot.momentum);
  if (memory_.has_second_moment) download(TrainingMemory::kSecondMoment, snapshot.second_moment);
  snapshot.iteration = iteration_;
  snapshot.metadata = checkpoint_metadata(job_, iteration_);
  // No checkpoint may be ahead of the logs, even after a power cut.
  writer_.write([folder = orders_.folder] {
    sync_log(folder.metrics());
    sync_log(folder.validation());
  });
}

void Training::validate() {
  std::optional<Validation> validation;
  try {
    validation = validator_->run(iteration_);
  } catch (const FaultNoticed&) {
    if (job_.seat.ranks == 1) checkpoint();
    writer_.wait();
    throw;
  }
  if (!validation) {
    requests_.stop = trail_.stop != 0 ? trail_.stop.load() : SIGTERM;
    return;
  }

  using Json = nlohmann::ordered_json;
  const Json own = job_.seat.rank == 0 ? to_json(validation->scores) : Json();
  trail_.beat(Activity::waiting);
  const Json scores = Json::parse(collective_.all_gather(json_line(own))[0]);
  const std::string& metric = job_.config.validate.metric;
  const std::optional<double> figure = metric_of(scores, metric);
  const bool best = standing_.add(iteration_, figure);
  if (best) {
    // No resume may start before the best model, or its line in the log would be dropped.
    checkpoint();
    writer_.wait();
  }
  if (!writes_) return;

  trail_.beat(Activity::saving);
  if (best) save_model(orders_.folder.best(), memory_.weights, job_.config);
  write_file(orders_.folder.scores(), json_line(scores));
  save_detections(orders_.folder.detections(), *job_.val, iteration_, validation->detections);
  Json line{{"iteration", iteration_}, {"loss", validation->loss ? Json(*validation->loss) : Json()}};
  line.update(scores);
  append_line(orders_.folder.validation(), json_line(line));
  append_events(orders_.folder, "validation", line);
  table_ = to_table(validation->scores);
  say(fmt::format("validation at iteration {}: {}{} {}{}", iteration_,
                  validation->loss ? fmt::format("loss {:.3f}, ", *validation->loss) : "", metric,
                  figure ? fmt::format("{:.1f}", 100 * *figure) : "has no ground truth", best ? " (best)" : ""));
  if (validation->scores.images_over_limit > 0 && iteration_ >= last_) {
    say(fmt::format("note: {} images have more objects than model.detections.limit, so not all of them can be found",
                    validation->scores.images_over_limit));
  }
}

void Training::print_result() const {
  using Json = nlohmann::ordered_json;
  const RunFolder& folder = orders_.folder;
  if (orders_.purpose == Purpose::replay) {
    const auto logged = read_log(folder.metrics(), last_, 1);
    const Json recorded = !logged.empty() && logged[0]["iteration"] == last_ ? logged[0]["loss"] : Json();
    if (orders_.json) fmt::print("{}", json_line({{"iteration", last_}, {"loss", loss_}, {"recorded_loss", recorded}}));
    say(fmt::format("Iteration {} passes every check. Its loss is {}{}.", last_, loss_,
                    recorded.is_null()  ? ""
                    : recorded == loss_ ? ", as recorded"
                                        : ", and was recorded as " + recorded.dump()));
    return;
  }

  const Json scores = job_.val ? Json::parse(std::ifstream(folder.scores()), nullptr, false) : Json();
  if (orders_.json) {
    fmt::print("{}", json_line({{"iterations", iteration_},
                                {"model", folder.model().string()},
                                {"scores", scores.is_object() ? scores : Json()}}));
  } else {
    fmt::print("{}", table_);
  }
  std::fflush(stdout);
  if (iteration_ < last_) say(fmt::format("Stopped early, after {} validations without a gain.", standing_.since));
  say(fmt::format("Trained {} iterations. The model is {}", iteration_, folder.model().string()));
}

}  // namespace cairn
