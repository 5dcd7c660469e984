#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/files.h"

namespace cairn::test {

// Answers one request at a time, on a loopback address.
class MockServer {
 public:
  using Answerer = std::function<std::string(const std::string& request)>;

  MockServer(const char* host, Answerer usual) : usual_(std::move(usual)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {inet_addr(host)}};
    socklen_t size = sizeof address;
    auto* name = reinterpret_cast<sockaddr*>(&address);
    EXPECT_TRUE(bind(socket_, name, size) == 0 && listen(socket_, 8) == 0 && getsockname(socket_, name, &size) == 0);
    address_ = fmt::format("{}:{}", host, ntohs(address.sin_port));
    thread_ = std::jthread([this] { serve(); });
  }
  ~MockServer() {
    stop();
    close(socket_);
  }

  const std::string& address() const { return address_; }

  // The next answers, each in place of the usual one or made from it.
  using Mishap = std::function<std::string(std::string usual)>;
  void plan(const Mishap& mishap, int times = 1) {
    const std::scoped_lock lock(mutex_);
    mishaps_.insert(mishaps_.end(), times, mishap);
  }
  // Keeps each connection open after its answer, until this is undone.
  void stall(bool stalled) {
    stalled_ = stalled;
    stalled_.notify_all();
  }
  void stop() {
    stall(false);
    shutdown(socket_, SHUT_RDWR);
    thread_ = {};
  }
  // Those since the last call.
  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  void serve() {
    for (int client = 0; (client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(client)) {
      std::string request;
      for (char byte = 0; !request.ends_with("\r\n\r\n") && recv(client, &byte, 1, 0) == 1;) request += byte;
      const std::string bytes = answer(request);
      send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      stalled_.wait(true);
    }
  }

  std::string answer(const std::string& request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    std::string bytes = usual_(request);
    if (!mishaps_.empty()) {
      bytes = mishaps_.front()(bytes);
      mishaps_.pop_front();
    }
    return request.starts_with("HEAD") ? bytes.substr(0, bytes.find("\r\n\r\n") + 4) : bytes;
  }

  Answerer usual_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string address_;
  std::mutex mutex_;
  std::deque<Mishap> mishaps_;
  std::vector<std::string> requests_;
  std::atomic<bool> stalled_ = false;
  std::jthread thread_;
};

inline std::string http_answer(int status, const std::string& headers = "", const std::string& body = "") {
  return fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                     headers, body);
}

// The Hugging Face Hub with the one model owner/name. As there, config.json comes from the hub itself, and the weights
// from a store on another host. The environment leads to it, and to an empty cache in `folder`.
class MockHub {
 public:
  struct Version {
    std::string commit;
    std::string weights;
    std::string config;  // empty for none
  };

  explicit MockHub(const fs::path& folder) {
    for (const char* name :
         {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_TOKEN",
          "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) {
      variables_.emplace_back(name, "");
    }
    variables_.emplace_back("XDG_CACHE_HOME", folder);
    variables_.emplace_back("HF_ENDPOINT", "http://" + hub.address() + "/");
    variables_.emplace_back("no_proxy", "*");
  }

  static std::string sha256(const std::string& bytes) { return digest<SHA256_DIGEST_LENGTH>(SHA256, bytes); }

  // `revision` as it stands in a URL.
  void publish(const std::string& revision, const Version& version) {
    const std::scoped_lock lock(mutex_);
    versions_[revision] = versions_[version.commit] = version;
  }

 private:
  template <std::size_t Length>
  static std::string digest(auto hash, const std::string& bytes) {
    std::array<unsigned char, Length> sum{};
    hash(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), sum.data());
    return fmt::format("{:02x}", fmt::join(sum, ""));
  }

  static fs::path target(const std::string& request) {
    const std::size_t start = request.find(' ') + 1;
    return request.substr(start, request.find(' ', start) - start);
  }

  std::string resolve(const fs::path& path) {
    const std::scoped_lock lock(mutex_);
    if (!path.string().starts_with("/owner/name/resolve/")) return http_answer(401, "X-Error-Code: RepoNotFound\r\n");
    const auto found = versions_.find(path.parent_path().filename());
    if (found == versions_.end()) return http_answer(404, "X-Error-Code: RevisionNotFound\r\n");
    const auto& [commit, weights, config] = found->second;
    const std::string header = "X-Repo-Commit: " + commit + "\r\n";
    if (path.filename() == "model.safetensors" && !weights.empty()) {
      return http_answer(302, fmt::format("{}X-Linked-ETag: \"{}\"\r\nLocation: http://{}/{}\r\n", header,
                                          sha256(weights), store.address(), commit));
    }
    if (path.filename() == "config.json" && !config.empty()) {
      const auto hash = digest<SHA_DIGEST_LENGTH>(SHA1, fmt::format("blob {}{}{}", config.size(), '\0', config));
      return http_answer(200, fmt::format("{}ETag: W/\"{}\"\r\n", header, hash), config);
    }
    return http_answer(404, header + "X-Error-Code: EntryNotFound\r\n");
  }

  std::string stored(const std::string& request) {
    const std::scoped_lock lock(mutex_);
    const std::string& bytes = versions_.at(target(request).filename()).weights;
    const std::size_t range = request.find("Range: bytes=");
    if (range == std::string::npos) return http_answer(200, "ETag: \"the store's own\"\r\n", bytes);
    const std::size_t start = std::stoul(request.substr(range + 13));
    if (start >= bytes.size()) return http_answer(416);
    return http_answer(206, fmt::format("Content-Range: bytes {}-{}/{}\r\n", start, bytes.size() - 1, bytes.size()),
                       bytes.substr(start));
  }

  std::mutex mutex_;
  std::map<std::string, Version> versions_;
  std::deque<ScopedVariable> variables_;

 public:
  MockServer store{"127.0.0.2", [this](const std::string& request) { return stored(request); }};
  MockServer hub{"127.0.0.1", [this](const std::string& request) { return resolve(target(request)); }};
};

}  // namespace cairn::test
