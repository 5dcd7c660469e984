#include "tools/model/hub.h"

#include <thread>

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/safetensors.h"
#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// Fetches hf://owner/name from a local server that gives these answers in turn. Returns the requests.
std::string fetch_from_mock(const std::vector<std::string>& answers) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  EXPECT_TRUE(bind(listener, name, size) == 0 && listen(listener, 1) == 0 && getsockname(listener, name, &size) == 0);
  const ScopedVariable endpoint("HF_ENDPOINT", fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port)));
  const ScopedVariable direct("no_proxy", "127.0.0.1");

  std::string requests;
  std::jthread server([&](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { shutdown(listener, SHUT_RDWR); });
    for (const std::string& answer : answers) {
      const int client = accept(listener, nullptr, nullptr);
      std::array<char, 4096> request{};
      if (recv(client, request.data(), request.size() - 1, 0) > 0) requests += request.data();
      send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
      close(client);
    }
    close(listener);
  });
  fetch_weights("hf://owner/name");
  server = {};
  return requests;
}

TEST(Hub, CachesOnlyAWholeTensorFile) {
  const TempFolder folder;
  const ScopedVariable cache("XDG_CACHE_HOME", folder.path());
  const fs::path cached = folder / "cairn/hub/owner/name/model.safetensors";
  write_tensors(folder / "served", {{"a", {2}, std::vector<float>{1, 2}}});
  const std::string body = read_file(folder / "served");
  const std::string whole = fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);

  for (const std::string& answer : {std::string("HTTP/1.0 404 Not Found\r\n\r\n"), whole.substr(0, whole.size() - 1),
                                    std::string("HTTP/1.0 200 OK\r\n\r\n<html>Please log in</html>")}) {
    EXPECT_THAT([&] { fetch_from_mock({answer}); }, is_rejected("cannot download", "owner/name"));
    EXPECT_TRUE(fs::is_empty(cached.parent_path()));
  }
  EXPECT_THAT(fetch_from_mock({"HTTP/1.0 302 Found\r\nLocation: /blob\r\n\r\n", whole}),
              testing::AllOf(HasSubstr("GET /owner/name/resolve/main/model.safetensors "), HasSubstr("GET /blob ")));
  EXPECT_EQ(read_file(cached), body);
  EXPECT_EQ(fetch_from_mock({whole}), "");

  const ScopedVariable nowhere("HF_ENDPOINT", "file://" + folder.path().string());
  for (const char* source : {"hf://name", "hf://../name", "hf://a/b/c", "hf://a/", "hf://a/b?c"}) {
    EXPECT_THAT([&] { fetch_weights(source); }, is_rejected("hf://OWNER/NAME"));
  }
}

}  // namespace
}  // namespace cairn::test
