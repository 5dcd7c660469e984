#pragma once

#include <memory>

#include "engine/runtime/collective.h"

#ifdef CAIRN_HAS_NCCL
#include <nccl.h>
#endif

namespace cairn {

// Sums the memory of the calling thread's GPU with NCCL, and gathers with Gloo. Throws InputError in a build without
// NCCL, and where NCCL cannot start.
std::unique_ptr<Collective> open_nccl(void* stream, const Membership& membership);

#ifdef CAIRN_HAS_NCCL
struct NcclState {
  bool one_host = true;
  bool connected = false;  // the first sum has been queued
};

// Throws PeerLost for what another rank or the network did, InputError for a host on which NCCL cannot start, and
// otherwise DeviceError.
[[noreturn]] void fail_in_nccl(ncclResult_t result, const char* call, NcclState state);
#endif

}  // namespace cairn
