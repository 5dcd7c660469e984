#pragma once

// What the machine and this process's control groups (v1 or v2, ancestors included) leave to it.

#include <cstddef>
#include <filesystem>

namespace cairn {

// `root` holds proc/ and sys/. The result is the least of the affinity mask and the CPU quotas, rounded up.
int usable_cores(const std::filesystem::path& root = "/");

// Bytes that can be filled without swapping or being killed. Cached files count as free.
std::size_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace cairn
