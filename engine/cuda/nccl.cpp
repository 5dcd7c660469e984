#include "engine/cuda/nccl.h"

#include "engine/io/error.h"

#ifdef CAIRN_HAS_NCCL
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "engine/cpu/gloo.h"
#include "engine/cuda/handles.h"

#define CAIRN_NCCL_CALL(function, ...) finish(function(__VA_ARGS__), #function)

namespace cairn {
namespace {

// NCCL takes these only from the environment, and reads each once.
void configure_nccl(bool one_host) {
  // A fixed order of summation. Whoever sets these otherwise trades it for speed.
  setenv("NCCL_ALGO", "Ring", 0);
  setenv("NCCL_PROTO", "Simple", 0);
  setenv("NCCL_NVLS_ENABLE", "0", 0);
  if (one_host) {
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_NET", "Socket", 1);  // the GPUs of a host still talk over NVLink, PCIe or shared memory
    setenv("NCCL_RAS_ADDR", "localhost:28028", 1);
  } else if (const char* interface = std::getenv("GLOO_SOCKET_IFNAME")) {
    setenv("NCCL_SOCKET_IFNAME", fmt::format("={}", interface).c_str(), 0);  // or it is taken for a prefix
  }
}

// Sums run on a stream of their own, outside every CUDA graph. A sum whose peer has gone never ends, and the host may
// be waiting for it. So a thread watches for NCCL's errors and aborts, and the next call here throws.
class NcclCollective final : public Collective {
 public:
  NcclCollective(cudaStream_t queue, const Membership& membership)
      : queue_(queue), host_(open_gloo(membership)), state_{membership.one_host} {
    ncclUniqueId id{};
    if (membership.rank == 0) CAIRN_NCCL_CALL(ncclGetUniqueId, &id);
    std::memcpy(id.internal, host_->all_gather({id.internal, sizeof id.internal})[0].data(), sizeof id.internal);

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;  // or it cannot be aborted safely
    ncclComm_t opened = nullptr;
    const ncclResult_t result = ncclCommInitRankConfig(&opened, membership.ranks, id, membership.rank, &config);
    communicator_.reset(opened);
    finish(result, "ncclCommInitRankConfig");

    // NCCL makes its connections, and their shared memory, during the first sum.
    void* trial = nullptr;
    CAIRN_CUDA_CALL(cudaMalloc, &trial, sizeof(float));
    trial_.reset(trial);
    all_reduce(static_cast<float*>(trial), 1);
    state_.connected = true;

    int card = 0;
    CAIRN_CUDA_CALL(cudaGetDevice, &card);
    watcher_ = std::jthread([this, card](const std::stop_token& stop) {
      cudaSetDevice(card);  // whose sticky errors explain NCCL's
      watch(stop);
    });
  }
  ~NcclCollective() override { cudaStreamSynchronize(stream_.get()); }

  void all_reduce(float* values, Index count) override {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    order(queue_, stream_.get());
    CAIRN_NCCL_CALL(ncclAllReduce, values, values, count, ncclFloat32, ncclSum, communicator_.get(), stream_.get());
  }

  void join() override {
    require_sound();
    order(stream_.get(), queue_);
  }

  // What the device made of an aborted sum must go no further than this rank.
  std::vector<std::string> all_gather(std::string bytes) override {
    require_sound();
    return host_->all_gather(std::move(bytes));
  }

 private:
  // A wait refers to the event's latest record at the time of the call, so one event serves both ways.
  void order(cudaStream_t first, cudaStream_t second) {
    CAIRN_CUDA_CALL(cudaEventRecord, event_.get(), first);
    CAIRN_CUDA_CALL(cudaStreamWaitEvent, second, event_.get(), 0);
  }

  ncclResult_t progress() const {
    ncclResult_t result = ncclSuccess;
    const ncclResult_t asked = ncclCommGetAsyncError(communicator_.get(), &result);
    return asked == ncclSuccess ? result : asked;
  }

  // A call has queued its kernel only once the communicator is no longer in progress.
  void finish(ncclResult_t result, const char* call) const {
    if (result == ncclSuccess && communicator_) result = progress();
    for (; result == ncclInProgress; result = progress()) std::this_thread::sleep_for(std::chrono::microseconds(20));
    if (result != ncclSuccess) fail_in_nccl(result, call, state_);
  }

  void require_sound() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    finish(ncclSuccess, "NCCL");
  }

  void watch(const std::stop_token& stop) {
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex_);
    try {
      while (!alarm.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); })) {
        finish(ncclSuccess, "NCCL");
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      // Aborting may block, and the other thread must be able to throw meanwhile.
      const auto doomed = std::move(communicator_);
      lock.unlock();
    }
  }

  cudaStream_t queue_;
  std::unique_ptr<Collective> host_;
  NcclState state_;
  Owned<void*, cudaFree> trial_;
  CudaStream stream_ = make_stream(StreamPriority::urgent);  // or the backward pass's blocks keep a sum's waiting
  CudaEvent event_ = make_event();
  std::mutex mutex_;  // one thread at a time is inside NCCL
  Owned<ncclComm_t, ncclCommAbort> communicator_;
  std::exception_ptr failure_;
  std::jthread watcher_;
};

}  // namespace

void fail_in_nccl(ncclResult_t result, const char* call, NcclState state) {
  const std::string error = fmt::format("{} ({})", ncclGetErrorString(result), ncclGetLastError(nullptr));
  // A network's failures are system errors too.
  if (result == ncclRemoteError || (result == ncclSystemError && state.connected && !state.one_host)) {
    throw PeerLost(fmt::format("the link to another rank failed: {} gave {}", call, error));
  }
  try {
    fail_in_library(call, error);
  } catch (const DeviceLost&) {
    throw;
  } catch (const DeviceError& failure) {
    if (state.connected) throw;
    reject(
        "NCCL cannot start: {}\nNCCL_DEBUG=WARN shows more. Each rank needs a GPU of its own, and room in /dev/shm: "
        "give Docker --shm-size=1g.{}",
        failure.what(), state.one_host ? "" : " NCCL_SOCKET_IFNAME must name an interface that the other hosts reach.");
  }
}

std::unique_ptr<Collective> open_nccl(void* stream, const Membership& membership) {
  configure_nccl(membership.one_host);
  return std::make_unique<NcclCollective>(static_cast<cudaStream_t>(stream), membership);
}

}  // namespace cairn

#else

std::unique_ptr<cairn::Collective> cairn::open_nccl(void*, const Membership& membership) {
  reject(
      "{} ranks on GPUs need NCCL, which this build lacks: run `pip install nvidia-nccl-cu12` (-cu13 for CUDA 13) or "
      "set NCCL_ROOT, and build again",
      membership.ranks);
}

#endif
