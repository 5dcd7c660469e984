#include "tools/train/step.h"

#include <chrono>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "tools/train/later.h"

namespace cairn {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kReferenceEvery = 5;  // of the steps that time each node

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// What comes back from one run of a program.
struct RunResults {
  struct Scalar {
    std::string name;
    int node;
    Later<float> value;
  };

  RunResults(const Program& program, const RunName& run, int first_label, Timing timing,
             const std::vector<Loss>& wanted = {}, const Tensor& count = {})
      : name(run), times(program, first_label, timing), fault(program.store(), program.store().fault_record()) {
    for (const auto& [label, tensor] : wanted) {
      scalars.push_back({label, program.graph().writer_of(tensor), {program, tensor}});
    }
    if (count) foreground.emplace(program, count);
  }

  RunName name;
  RunTimes times;
  Later<FaultRecord> fault;
  std::vector<Scalar> scalars;
  std::optional<Later<std::int32_t>> foreground;
};

}  // namespace

struct Stepper::Queued {
  Reading reading;  // what the host knows
  std::vector<RunResults> runs;
  std::optional<RunTimes> reference;
};

Stepper::Stepper(Job& job, TrainingMemory& memory, Collective& collective, Runner& runner, int first_iteration)
    : job_(job),
      store_(memory.store),
      collective_(collective),
      runner_(runner),
      iteration_(first_iteration - 1),
      programs_(job.step, store_),
      settle_graph_(memory.weights.layout(), job.parts, job.seat.ranks),
      update_graph_(memory.weights.layout(), job.config.solver, job.parts, job.seat.ranks),
      settle_(settle_graph_.graph, plan_memory({&settle_graph_.graph}), store_),
      update_(update_graph_.graph, plan_memory({&update_graph_.graph}), store_),
      reference_(store_),
      batches_(std::numeric_limits<std::int64_t>::max(), job.seat.loader_threads, [this, first_iteration](Index item) {
        return load(first_iteration + static_cast<int>(item / job_.parts),
                    job_.seat.rank * job_.parts + static_cast<int>(item % job_.parts));
      }) {
  const Shape shape = shape_of(job.loader->limits().shapes.front());
  const Graph& step = programs_.at(shape).graph();
  first_labels_ = {add_labels(labels_, step), add_labels(labels_, settle_.graph()),
                   add_labels(labels_, update_.graph())};
  if (job.seat.ranks > 1) buckets_ = plan_buckets(step, memory.weights.layout());

  Graph detection;
  if (job.val && !runner.drills().empty()) job.detection.build(detection, shape);
  runner.drills().check({&step, &settle_.graph(), &update_.graph(), &detection});
}

void Stepper::reduce_buckets(std::size_t ready) {
  auto* gradients = reinterpret_cast<float*>(store_.at(summed_gradients(job_.parts)).data());
  for (; reduced_ < buckets_.size() && buckets_[reduced_].ready <= ready; ++reduced_) {
    collective_.all_reduce(gradients + buckets_[reduced_].offset, buckets_[reduced_].size);
  }
}

Stepper::Loaded Stepper::load(int iteration, int place, Damages damages) const {
  Batch batch = job_.loader->load(
      iteration - 1, place, [&](const ImageRecord& record) { return job_.reader->read(record, iteration, damages); });
  return {std::move(batch), std::move(damages)};
}

// Without a batch the step goes on all the same, as the other ranks wait for it. The fault record then withholds it on
// all of them, and the run can be saved.
std::optional<Batch> Stepper::next_batch(const RunName& name, Reading& reading) {
  const auto start = Clock::now();
  runner_.heartbeat().show_images(name, image_paths(job_.train, job_.loader->images(iteration_ - 1, name.item)));
  runner_.heartbeat().beat(Activity::loading);
  runner_.drills().read_data(iteration_);
  std::optional<Batch> batch;
  try {
    if (!unreadable_) {
      Loaded loaded;
      bool tried = false;  // the prefetcher's failure may be an old one
      const auto is_left_out = [&](int image) {
        return job_.reader->is_left_out(job_.train.images[image], iteration_, found_);
      };
      job_.reader->patiently([&] {
        if (!std::exchange(tried, true)) {
          loaded = batches_.next();
          // It may have been read before one of its images was damaged, and a resume could not repeat that.
          if (std::ranges::none_of(loaded.batch.images, is_left_out)) return;
        }
        loaded = load(iteration_, name.item, found_);
      });
      for (const DamagedImage& damage : loaded.damages) {
        if (!std::ranges::contains(found_, damage.image, &DamagedImage::image)) found_.push_back(damage);
      }
      reading.damages.append_range(loaded.damages);
      job_.reader->require_few(reading.damages);
      batch = std::move(loaded.batch);
    }
  } catch (const InputError& error) {
    unreadable_.emplace(Verdict{kind_of(error), job_.seat.rank, name}, error.what());
    store_.raise_fault();
  }
  if (unreadable_) std::tie(reading.fault, reading.finding) = std::pair(unreadable_->verdict, unreadable_->what());
  runner_.heartbeat().beat(Activity::computing);
  reading.seconds.data += seconds_since(start);
  return batch;
}

void Stepper::run_model(const RunName& name, const Batch& batch, Queued& queued) {
  const Timing timing = queued.reading.timing;
  runner_.heartbeat().show_images(name, image_paths(job_.train, batch.images));
  queued.reading.pixels += std::ssize(batch.pixels) / 3;
  Program& program = programs_.at(shape_of(batch));
  write_batch(program, batch, job_.config.seed, iteration_ - 1);
  runner_.run(program, name, [&] {
    // A lone part's buckets leave while the backward pass goes on. Those of several parts wait for their sum.
    const std::size_t nodes = program.graph().nodes.size();
    for (std::size_t done = 0; done < nodes;) {
      const bool overlap = job_.parts == 1 && !buckets_.empty();
      const std::size_t next = overlap ? std::min(buckets_[reduced_].ready, nodes) : nodes;
      program.run(done, next, timing);
      if (overlap) reduce_buckets(next);
      done = next;
    }
  });
  queued.runs.emplace_back(program, name, first_labels_[0], timing, program.graph().losses,
                           program.graph().counters.at("foreground_rois"));
}

void Stepper::run_part(int part, Queued& queued) {
  const int place = job_.seat.rank * job_.parts + part;
  const RunName name{iteration_, Stage::step, place};
  const Timing timing = queued.reading.timing;
  if (const std::optional<Batch> batch = next_batch(name, queued.reading)) run_model(name, *batch, queued);

  if (settle_.graph().nodes.empty()) return;
  settle_.write(settle_graph_.first, std::array{static_cast<std::int32_t>(part == 0)});
  runner_.run(settle_, {iteration_, Stage::settle, place}, [&] { settle_.run(timing); });
  queued.runs.emplace_back(settle_, RunName{iteration_, Stage::settle, place}, first_labels_[1], timing);
}

std::future<Reading> Stepper::launch(Timing least) {
  const auto start = Clock::now();
  runner_.heartbeat().iteration = ++iteration_;
  const Timing timing = !job_.device->is_like_gpu() || iteration_ % kTimedEvery == 0 ? Timing::nodes : least;
  Queued queued{{.iteration = iteration_, .timing = timing}};
  reduced_ = 0;
  for (int part = 0; part < job_.parts; ++part) run_part(part, queued);

  runner_.heartbeat().beat(Activity::waiting);
  reduce_buckets(std::numeric_limits<std::size_t>::max());
  collective_.join();

  const RunName name{iteration_, Stage::update, job_.seat.rank * job_.parts};
  update_.write(update_graph_.rate, update_rates(job_.config.solver, iteration_));
  updated_ = iteration_;
  runner_.run(update_, name, [&] { update_.run(timing); });
  queued.runs.emplace_back(update_, name, first_labels_[2], timing,
                           std::vector<Loss>{{"grad_norm", update_graph_.norm}});
  queued.reading.seconds.total = seconds_since(start);
  if (timing == Timing::nodes && ++timed_steps_ % kReferenceEvery == 0) queued.reference.emplace(reference_.run());
  return std::async(std::launch::deferred, [this, queued = std::move(queued)]() mutable { return read(queued); });
}

Reading Stepper::read(Queued& queued) const {
  runner_.heartbeat().beat(Activity::computing);
  Reading reading = std::move(queued.reading);
  const auto notice = [&](FaultKind kind, const RunName& run, int node, std::string finding) {
    if (reading.fault) return;
    reading.fault = {kind, job_.seat.rank, run, node};
    reading.finding = std::move(finding);
  };

  std::vector<RunTimes::Span> spans;
  for (RunResults& run : queued.runs) {
    if (run.foreground) reading.foreground += run.foreground->get();
    spans.push_back(run.times.collect(reading.nodes));
    if (const FaultRecord record = run.fault.get(); record.raised != 0) {
      reading.withheld = true;
      notice(kind_of(record), run.name, record.node, describe(record));
    }
    for (RunResults::Scalar& scalar : run.scalars) {
      const float value = scalar.value.get();
      if (!std::isfinite(value)) {
        notice(FaultKind::non_finite, run.name, scalar.node, fmt::format("{} is {}", scalar.name, value));
      }
      if (run.name.stage == Stage::update) {
        reading.grad_norm = static_cast<double>(value) / job_.seat.ranks;
      } else {
        reading.losses[scalar.name] += static_cast<double>(value) / job_.parts;
      }
    }
  }

  if (reading.fault) return reading;
  if (std::vector<NodeCost> cost; queued.reference) {
    queued.reference->collect(cost);
    reading.reference = cost[0].seconds;
  }

  Seconds& seconds = reading.seconds;
  const std::array by_phase{&seconds.forward, &seconds.backward, &seconds.update};
  for (const NodeCost& node : reading.nodes) *by_phase.at(static_cast<int>(labels_[node.label].phase)) += node.seconds;
  seconds.reduce = (spans.back().start - spans[spans.size() - 2].end) / 1e9;
  // Whichever of the host and the device took longer sets the pace.
  seconds.total = std::max(seconds.total, (spans.back().end - spans.front().start) / 1e9);
  runner_.drills().observe(seconds.total);
  return reading;
}

}  // namespace cairn
