#include "engine/cpu/address.h"

#include <array>
#include <fstream>
#include <set>
#include <sstream>
#include <tuple>

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

namespace cairn {
namespace {

// Empty for one that is of no use to another host. Debian and Ubuntu give a host's own name 127.0.1.1.
std::string outward_address(const sockaddr* address) {
  std::array<char, NI_MAXHOST> digits{};
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return "";
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  getnameinfo(address, size, digits.data(), digits.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string text = digits.data();
  return text.starts_with("127.") || text == "::1" || text.starts_with("fe80:") ? "" : text;
}

std::set<std::string> addresses_of_own_name() {
  std::array<char, NI_MAXHOST> name{};
  gethostname(name.data(), name.size() - 1);
  addrinfo* found = nullptr;
  if (getaddrinfo(name.data(), nullptr, nullptr, &found) != 0) return {};
  std::set<std::string> addresses;
  for (const addrinfo* at = found; at != nullptr; at = at->ai_next) addresses.insert(outward_address(at->ai_addr));
  freeaddrinfo(found);
  return addresses;
}

std::string default_interface() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string interface;
    std::string destination;
    std::istringstream(line) >> interface >> destination;
    if (destination == "00000000") return interface;
  }
  return "";
}

}  // namespace

std::string reachable_address() {
  const std::set<std::string> named = addresses_of_own_name();
  const std::string routed = default_interface();
  std::string best = "127.0.0.1";
  std::tuple<bool, bool, bool, bool> best_merit;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return best;
  for (const ifaddrs* at = interfaces; at != nullptr; at = at->ifa_next) {
    const std::string address = outward_address(at->ifa_addr);
    if (address.empty() || (at->ifa_flags & IFF_RUNNING) == 0) continue;
    const std::tuple merit{true, named.contains(address), at->ifa_name == routed, at->ifa_addr->sa_family == AF_INET};
    if (merit > best_merit) std::tie(best, best_merit) = std::tie(address, merit);
  }
  freeifaddrs(interfaces);
  return best;
}

}  // namespace cairn
