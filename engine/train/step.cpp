#include "engine/train/step.h"

#include <chrono>
#include <cmath>
#include <limits>

#include <fmt/core.h>

namespace cairn {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Index kBucketFloats = 4 << 20;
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
             const std::vector<Loss>& wanted = {})
      : name(run), times(program, first_label, timing), fault(program.store(), program.store().fault_record()) {
    for (const auto& [label, tensor] : wanted) {
      scalars.push_back({label, program.graph().writer_of(tensor), {program, tensor}});
    }
    for (const auto& [label, tensor] : program.graph().counters) counters.try_emplace(label, program, tensor);
  }

  RunName name;
  RunTimes times;
  Later<FaultRecord> fault;
  std::vector<Scalar> scalars;
  std::map<std::string, Later<std::int32_t>> counters;
};

}  // namespace

struct Stepper::Queued {
  StepMetrics metrics;  // what the host knows
  std::vector<RunResults> runs;
  std::optional<RunTimes> reference;
};

Stepper::Stepper(Replica& replica, TrainingMemory& memory, Collective& collective, Runner& runner, int first_iteration)
    : replica_(replica),
      store_(memory.store),
      collective_(collective),
      runner_(runner),
      iteration_(first_iteration - 1),
      programs_(replica.step, store_),
      accumulate_(replica.spec.optimizer->accumulate_graph(memory.weights.layout(), replica.micro_batches,
                                                           replica.rank.world_size),
                  store_),
      update_(
          replica.spec.optimizer->update_graph(memory.weights.layout(), replica.micro_batches, replica.rank.world_size),
          store_),
      reference_(reference_work(store_)),
      batches_(
          std::numeric_limits<std::int64_t>::max(), replica.rank.loader_threads, [this, first_iteration](Index item) {
            return load(first_iteration + static_cast<int>(item / replica_.micro_batches),
                        replica_.rank.index * replica_.micro_batches + static_cast<int>(item % replica_.micro_batches));
          }) {
  const Graph& step = programs_.at(replica.step.largest.front()).graph();
  first_labels_ = {add_labels(labels_, step), add_labels(labels_, accumulate_.graph()),
                   add_labels(labels_, update_.graph())};
  if (replica.rank.world_size > 1) plan_buckets(step, memory.weights.layout());

  if (runner.injector().empty()) return;
  std::deque<Graph> others;
  std::vector graphs{&step, &accumulate_.graph(), &update_.graph()};
  for (const Blueprint& other : replica.spec.other_graphs) {
    other.build(others.emplace_back(), other.largest.front());
    graphs.push_back(&others.back());
  }
  runner.injector().check(graphs);
}

// In the order in which they are ready, which is the same for every shape. The last one carries the veto.
void Stepper::plan_buckets(const Graph& step, const ParameterLayout& layout) {
  std::map<std::string, std::size_t> written;
  for (std::size_t node = 0; node < step.nodes.size(); ++node) {
    for (const Tensor& output : step.nodes[node].outputs) written[step.values[output.value].stored_as] = node + 1;
  }
  for (const auto& entry : layout.entries()) {
    if (entry.update == Update::frozen) break;
    if (buckets_.empty() || buckets_.back().size >= kBucketFloats) buckets_.push_back({entry.offset});
    buckets_.back().size = entry.offset + element_count(entry.shape) - buckets_.back().offset;
    buckets_.back().ready = std::max(buckets_.back().ready, written.at(gradient_name(entry.name)));
  }
  buckets_.front().ready = step.nodes.size() + 1;
  std::ranges::stable_sort(buckets_, {}, &Bucket::ready);
}

void Stepper::reduce_buckets(std::size_t ready) {
  auto* gradients = reinterpret_cast<float*>(store_.at(Optimizer::summed_gradients(replica_.micro_batches)).data());
  for (; reduced_ < buckets_.size() && buckets_[reduced_].ready <= ready; ++reduced_) {
    collective_.all_reduce(gradients + buckets_[reduced_].offset, buckets_[reduced_].size);
  }
}

Stepper::Loaded Stepper::load(int iteration, int micro_batch, Damages damages) const {
  MicroBatch batch = replica_.task->load(iteration, micro_batch, replica_.left_out.reader(iteration, damages));
  return {std::move(batch), std::move(damages)};
}

// Without a batch the step goes on all the same, as the other ranks wait for it. The fault record then withholds it on
// all of them, and the run can be saved.
std::optional<MicroBatch> Stepper::next_batch(const RunName& name, StepMetrics& metrics) {
  const auto start = Clock::now();
  runner_.heartbeat().show_items(name, replica_.task->items(iteration_, name.item));
  runner_.heartbeat().beat(Activity::loading);
  runner_.injector().read_data(iteration_);
  std::optional<MicroBatch> batch;
  try {
    if (!unreadable_) {
      Loaded loaded;
      bool tried = false;  // the prefetcher's failure may be an old one
      const auto is_left_out = [&](const std::string& item) {
        return replica_.left_out.contains(item, iteration_, found_);
      };
      replica_.left_out.patiently([&] {
        if (!std::exchange(tried, true)) {
          loaded = batches_.next();
          // It may have been read before one of its items was damaged, and a resume could not repeat that.
          if (std::ranges::none_of(loaded.batch.items, is_left_out)) return;
        }
        loaded = load(iteration_, name.item, found_);
      });
      for (const DamagedItem& damage : loaded.damages) {
        if (!std::ranges::contains(found_, damage.name, &DamagedItem::name)) found_.push_back(damage);
      }
      metrics.damages.append_range(loaded.damages);
      replica_.left_out.require_few(metrics.damages);
      batch = std::move(loaded.batch);
    }
  } catch (const InputError& error) {
    unreadable_.emplace(Fault{kind_of(error), replica_.rank.index, name}, error.what());
    store_.raise_fault();
  }
  if (unreadable_) std::tie(metrics.fault, metrics.finding) = std::pair(unreadable_->fault, unreadable_->what());
  runner_.heartbeat().beat(Activity::computing);
  metrics.seconds.data += seconds_since(start);
  return batch;
}

void Stepper::run_model(const RunName& name, const MicroBatch& batch, Queued& queued) {
  const Timing timing = queued.metrics.timing;
  runner_.heartbeat().show_items(name, batch.items);
  for (const auto& [label, count] : batch.counters) queued.metrics.counters[label] += count;
  Program& program = programs_.at(batch.shape);
  batch.write(program);
  runner_.run(program, name, [&] {
    // A lone micro-batch's buckets leave while the backward pass goes on. Those of several wait for their sum.
    const std::size_t nodes = program.graph().nodes.size();
    for (std::size_t done = 0; done < nodes;) {
      const bool overlap = replica_.micro_batches == 1 && !buckets_.empty();
      const std::size_t next = overlap ? std::min(buckets_[reduced_].ready, nodes) : nodes;
      program.run(done, next, timing);
      if (overlap) reduce_buckets(next);
      done = next;
    }
  });
  queued.runs.emplace_back(program, name, first_labels_[0], timing, program.graph().losses);
}

void Stepper::run_micro_batch(int index, Queued& queued) {
  const int place = replica_.rank.index * replica_.micro_batches + index;
  const RunName name{iteration_, Stage::step, place};
  const Timing timing = queued.metrics.timing;
  if (const std::optional<MicroBatch> batch = next_batch(name, queued.metrics)) run_model(name, *batch, queued);

  if (accumulate_.graph().nodes.empty()) return;
  accumulate_.write("first", std::array{static_cast<std::int32_t>(index == 0)});
  runner_.run(accumulate_, {iteration_, Stage::accumulate, place}, [&] { accumulate_.run(timing); });
  queued.runs.emplace_back(accumulate_, RunName{iteration_, Stage::accumulate, place}, first_labels_[1], timing);
}

std::future<StepMetrics> Stepper::launch(Timing least) {
  const auto start = Clock::now();
  runner_.heartbeat().iteration = ++iteration_;
  const Timing timing = !replica_.device->is_like_gpu() || iteration_ % kTimedEvery == 0 ? Timing::nodes : least;
  Queued queued{{.iteration = iteration_, .timing = timing}};
  reduced_ = 0;
  for (int index = 0; index < replica_.micro_batches; ++index) run_micro_batch(index, queued);

  runner_.heartbeat().beat(Activity::waiting);
  reduce_buckets(std::numeric_limits<std::size_t>::max());
  collective_.join();

  const RunName name{iteration_, Stage::update, replica_.rank.index * replica_.micro_batches};
  update_.write("rates", replica_.spec.optimizer->rates(iteration_));
  updated_ = iteration_;
  runner_.run(update_, name, [&] { update_.run(timing); });
  queued.runs.emplace_back(update_, name, first_labels_[2], timing,
                           std::vector<Loss>{{"grad_norm", update_.graph().port("grad_norm")}});
  queued.metrics.seconds.total = seconds_since(start);
  if (timing == Timing::nodes && ++timed_steps_ % kReferenceEvery == 0) {
    store_.name_run({});  // its one node is no part of any iteration
    reference_.run();
    queued.reference.emplace(reference_, 0, Timing::phases);
  }
  return std::async(std::launch::deferred, [this, queued = std::move(queued)]() mutable { return read(queued); });
}

StepMetrics Stepper::read(Queued& queued) const {
  runner_.heartbeat().beat(Activity::computing);
  StepMetrics metrics = std::move(queued.metrics);
  const auto notice = [&](FaultKind kind, const RunName& run, int node, std::string finding) {
    if (metrics.fault) return;
    metrics.fault = {kind, replica_.rank.index, run, node};
    metrics.finding = std::move(finding);
  };

  std::vector<RunTimes::Span> spans;
  for (RunResults& run : queued.runs) {
    for (auto& [label, count] : run.counters) metrics.counters[label] += count.get();
    spans.push_back(run.times.collect(metrics.nodes));
    if (const FaultRecord record = run.fault.get(); record.raised != 0) {
      metrics.withheld = true;
      notice(kind_of(record), run.name, record.node, describe(record));
    }
    for (RunResults::Scalar& scalar : run.scalars) {
      const float value = scalar.value.get();
      if (!std::isfinite(value)) {
        notice(FaultKind::non_finite, run.name, scalar.node, fmt::format("{} is {}", scalar.name, value));
      }
      if (run.name.stage == Stage::update) {
        metrics.grad_norm = static_cast<double>(value) / replica_.rank.world_size;
      } else {
        metrics.losses[scalar.name] += static_cast<double>(value) / replica_.micro_batches;
      }
    }
  }

  if (metrics.fault) return metrics;
  if (std::vector<NodeCost> cost; queued.reference) {
    queued.reference->collect(cost);
    metrics.reference = cost[0].seconds;
  }

  Seconds& seconds = metrics.seconds;
  const std::array by_phase{&seconds.forward, &seconds.backward, &seconds.update};
  for (const NodeCost& node : metrics.nodes) *by_phase.at(static_cast<int>(labels_[node.label].phase)) += node.seconds;
  seconds.reduce = (spans.back().start - spans[spans.size() - 2].end) / 1e9;
  // Whichever of the host and the device took longer sets the pace.
  seconds.total = std::max(seconds.total, (spans.back().end - spans.front().start) / 1e9);
  runner_.injector().observe(seconds.total);
  return metrics;
}

}  // namespace cairn
