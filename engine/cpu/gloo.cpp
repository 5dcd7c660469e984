#include "engine/cpu/gloo.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <numeric>

#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>
#include <pthread.h>

#include "engine/cpu/address.h"
#include "engine/io/error.h"
#include "engine/io/serial_queue.h"

namespace cairn {
namespace {

// Gloo's collectives take its kNoTimeout for no time at all.
constexpr std::chrono::hours kEndlessWait{24 * 365};

// FileStore::get waits for half a minute, whatever the context's timeout.
class PatientFileStore final : public gloo::rendezvous::FileStore {
 public:
  using FileStore::FileStore;
  using FileStore::wait;
  void wait(const std::vector<std::string>& keys) override { wait(keys, kEndlessWait); }
};

std::shared_ptr<gloo::transport::Device> open_network(bool one_host) {
  gloo::transport::tcp::attr where;
  if (one_host) {
    where.hostname = "127.0.0.1";
  } else if (const char* interface = std::getenv("GLOO_SOCKET_IFNAME")) {
    where.iface = interface;
  } else {
    where.hostname = reachable_address();
  }
  try {
    return gloo::transport::tcp::CreateDevice(where);
  } catch (const std::exception& error) {
    reject("cannot listen for the other ranks: {}\nSet GLOO_SOCKET_IFNAME to an interface that they can reach.",
           error.what());
  }
}

void add_floats(void* sum, const void* a, const void* b, std::size_t count) {
  const auto* first = static_cast<const float*>(a);
  std::transform(first, first + count, static_cast<const float*>(b), static_cast<float*>(sum), std::plus());
}

// Every call into Gloo is made on one thread, in order. After one has failed, so do all the others.
class GlooCollective final : public Collective {
 public:
  explicit GlooCollective(const Membership& membership)
      : context_(std::make_shared<gloo::rendezvous::Context>(membership.rank, membership.ranks)) {
    post([&] {
      // Gloo's own thread inherits both. A write to a lost peer must fail, not raise SIGPIPE. And Gloo's thread spins
      // on a lock that this one holds while it writes, so being woken must not give it this one's core.
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      const sched_param none{};
      pthread_setschedparam(pthread_self(), SCHED_BATCH, &none);

      auto network = open_network(membership.one_host);
      PatientFileStore store(membership.rendezvous);
      context_->setTimeout(kEndlessWait);
      context_->connectFullMesh(store, network);
    });
    calls_.wait();
  }

  void all_reduce(float* values, Index count) override {
    if (count == 0) return;
    post([=, this] {
      gloo::AllreduceOptions options(context_);
      options.setAlgorithm(gloo::AllreduceOptions::Algorithm::RING);  // each sum is made once, in a fixed order
      options.setOutput(values, count);
      options.setReduceFunction(add_floats);
      gloo::allreduce(options);
    });
  }

  void join() override { calls_.wait(); }

  std::vector<std::string> all_gather(std::string bytes) override {
    std::vector<std::string> gathered;
    post([&] { gathered = gather(bytes); });
    join();
    return gathered;
  }

 private:
  std::vector<std::string> gather(std::string& own) const {
    std::size_t size = own.size();
    std::vector<std::size_t> sizes(context_->size);
    gloo::AllgatherOptions first(context_);
    first.setInput(&size, 1);
    first.setOutput(sizes.data(), sizes.size());
    gloo::allgather(first);

    std::string all(std::reduce(sizes.begin(), sizes.end()), '\0');
    gloo::AllgathervOptions second(context_);
    second.setInput(own.data(), own.size());
    second.setOutput(all.data(), sizes);
    gloo::allgatherv(second);

    std::vector<std::string> parts;
    std::size_t start = 0;
    for (const std::size_t length : sizes) {
      parts.push_back(all.substr(start, length));
      start += length;
    }
    return parts;
  }

  void post(Command call) {
    calls_.post([call = std::move(call)] {
      try {
        call();
      } catch (const InputError&) {
        throw;
      } catch (const std::exception& error) {
        throw PeerLost(fmt::format("the link to another rank failed: {}", error.what()));
      }
    });
  }

  std::shared_ptr<gloo::rendezvous::Context> context_;
  SerialQueue calls_;
};

}  // namespace

std::unique_ptr<Collective> open_gloo(const Membership& membership) {
  return std::make_unique<GlooCollective>(membership);
}

}  // namespace cairn
