#pragma once

#include <functional>
#include <future>
#include <string>

namespace cairn {

// Starts `work` in a process of its own, which can open another GPU and may die without taking this one along. The
// caller has opened no device and started no thread. The result waits for it, and throws what it threw or died of.
std::future<std::string> in_child(const std::function<std::string()>& work);

}  // namespace cairn
