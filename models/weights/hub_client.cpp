#include "models/weights/hub_client.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <map>
#include <memory>
#include <thread>

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include "engine/io/text.h"

namespace cairn {
namespace {

constexpr int kHubRetries = 5;
constexpr int kLongestHubWait = 300;  // seconds, which is the hub's window for rate limits

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

// One request, with its redirects. libcurl sends the token and the login to the first host alone.
class HubRequest {
 public:
  HubRequest(const HubSettings& settings, const HubFile& file) : settings_(settings), file_(file) {
    const CurlText revision(curl_easy_escape(curl_.get(), file.revision.c_str(), 0), curl_free);
    const std::string url =
        fmt::format("{}/{}/resolve/{}/{}", settings.endpoint, file.repository, revision.get(), file.name);
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 120L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "cairn/" CAIRN_VERSION);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, &HubRequest::receive_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &HubRequest::receive_body);
    set(CURLOPT_WRITEDATA, this);
    if (!settings.certificate_file.empty()) set(CURLOPT_CAINFO, settings.certificate_file.c_str());
    if (!settings.certificate_folder.empty()) set(CURLOPT_CAPATH, settings.certificate_folder.c_str());
    if (!settings.login.empty()) {
      set(CURLOPT_USERPWD,
          CurlText(curl_easy_unescape(curl_.get(), settings.login.c_str(), 0, nullptr), curl_free).get());
    } else if (!settings.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
    }
  }
  HubRequest(HubRequest&&) = delete;  // libcurl holds its address

  bool head() {
    set(CURLOPT_NOBODY, 1L);
    result_ = curl_easy_perform(curl_.get());
    return ends_at_link() || (result_ == CURLE_OK && status() == 200);
  }

  bool get_rest(const fs::path& partial) {
    output_ = Descriptor(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (*output_ < 0) fail_on_storage(partial, "write");
    start_ = lseek(*output_, 0, SEEK_END);
    if (start_ > 0) set(CURLOPT_RANGE, fmt::format("{}-", start_).c_str());
    result_ = curl_easy_perform(curl_.get());
    if (write_error_) fail_on_storage(partial, "write", write_error_);
    return result_ == CURLE_OK && (brings_file() || status() == 416);  // 416: nothing is lacking
  }

  std::string header(const std::string& name) const { return headers_.contains(name) ? headers_.at(name) : ""; }
  bool made_progress() const { return end() > start_; }
  bool found_no_network() const {
    return std::ranges::contains(std::array{CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST,
                                            CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT},
                                 result_);
  }

  [[noreturn]] void fail() const { reject("{}", failure()); }

  // Waits for the next try, if there is to be one. `failures` counts those before this one.
  void back_off(int failures) const {
    if (!may_pass() || failures == kHubRetries) fail();
    int seconds = std::min(1 << failures, 8);
    std::string asked = header("retry-after");
    if (const std::string limit = header("ratelimit"); status() == 429 && limit.contains(";t=")) {
      asked = limit.substr(limit.find(";t=") + 3);
    }
    std::from_chars(asked.data(), asked.data() + asked.size(), seconds);
    seconds = std::clamp(seconds, 0, kLongestHubWait);
    fmt::print(stderr, "{}. Trying again in {} s\n", failure(), seconds);
    std::this_thread::sleep_for(std::chrono::seconds(seconds));
  }

 private:
  using CurlText = std::unique_ptr<char, void (*)(void*)>;

  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
  bool brings_file() const { return status() == 200 || status() == 206; }
  // A server may ignore the range, and send the whole file.
  off_t end() const { return (status() == 206 ? start_ : 0) + received_; }
  // The redirect to a large file's store describes that file, and the store itself does not.
  bool ends_at_link() const { return *output_ < 0 && headers_.contains("x-linked-etag") && status() < 400; }

  static std::size_t receive_header(char* bytes, std::size_t, std::size_t count, void* self) {
    auto& request = *static_cast<HubRequest*>(self);
    const std::string_view line = trim({bytes, count}, "\r\n");
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      request.headers_[lower_case(std::string(line.substr(0, colon)))] = trim(line.substr(colon + 1), " \t");
    }
    return line.empty() && request.ends_at_link() ? 0 : count;
  }

  static std::size_t receive_body(char* bytes, std::size_t, std::size_t count, void* self) {
    auto& request = *static_cast<HubRequest*>(self);
    if (!request.brings_file()) return count;
    if (lseek(*request.output_, request.end(), SEEK_SET) < 0 || !request.output_.write({bytes, count})) {
      request.write_error_ = {errno, std::generic_category()};
      return 0;
    }
    request.received_ += count;
    return count;
  }

  bool may_pass() const {
    if (result_ == CURLE_OK) return status() == 408 || status() == 429 || status() >= 500;
    return found_no_network() ||
           std::ranges::contains(std::array{CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
                                            CURLE_SSL_CONNECT_ERROR, CURLE_HTTP2, CURLE_HTTP2_STREAM},
                                 result_);
  }

  std::string failure() const {
    const std::string start =
        fmt::format("cannot download {} of {} from {}", file_.name, file_.repository, settings_.endpoint);
    if (result_ == CURLE_OK) return fmt::format("{}: {} (HTTP {})", start, refusal(), status());
    return fmt::format(
        "{}: {}{}", start, detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(result_),
        result_ == CURLE_PEER_FAILED_VERIFICATION ? ". SSL_CERT_FILE names the certificates to trust" : "");
  }

  std::string refusal() const {
    const std::string code = header("x-error-code");
    if (code == "RevisionNotFound") return "it has no revision " + file_.revision;
    if (code == "GatedRepo") return "the model is gated: accept its terms on the hub, and set HF_TOKEN";
    if (code == "RepoNotFound") return "there is no such model, or it is private. Check the name, or set HF_TOKEN";
    if (status() == 401 || status() == 403) {
      if (!settings_.login.empty()) return "the login in HF_ENDPOINT is refused";
      if (!settings_.token.empty()) return "the token is refused, or gives no access to this model. Check HF_TOKEN";
      return "access is refused. Check the name, or set HF_TOKEN for a private model";
    }
    if (status() == 404) return "it is not there. Check the name";
    if (status() == 429) return "too many requests";
    return status() >= 500 ? "the server is failing" : "the server gave an unexpected answer";
  }

  const HubSettings& settings_;
  const HubFile& file_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  CURLcode result_ = CURLE_OK;
  std::map<std::string, std::string> headers_;
  Descriptor output_;
  off_t start_ = 0;
  off_t received_ = 0;
  std::error_code write_error_;
};

}  // namespace

bool is_sha1(std::string_view text) { return text.size() == 40 && is_hex(text); }
bool is_sha256(std::string_view text) { return text.size() == 64 && is_hex(text); }

std::optional<HubFile> look_up(const HubSettings& settings, HubFile file, WithoutNetwork without_network) {
  if (settings.offline) {
    reject("cannot download {} of {}: HF_HUB_OFFLINE is set, and the cache in {} lacks it", file.name, file.repository,
           settings.cache.string());
  }
  for (int failures = 0;; ++failures) {
    HubRequest request(settings, file);
    if (request.head()) {
      const std::string linked = request.header("x-linked-etag");
      file.hash = trim(linked.empty() ? request.header("etag") : linked, "W/\"");
      file.revision = request.header("x-repo-commit");
      if (is_sha1(file.revision) && (is_sha1(file.hash) || is_sha256(file.hash))) return file;
      reject(
          "cannot download {} of {}: {} gives no commit and checksum for it, as a hub does. Check HF_ENDPOINT and any "
          "proxy, or fetch the file yourself and give its path",
          file.name, file.repository, settings.endpoint);
    }
    if (request.header("x-error-code") == "EntryNotFound") return {};
    if (without_network == WithoutNetwork::give_up && request.found_no_network()) request.fail();
    request.back_off(failures);
  }
}

void download_rest(const HubSettings& settings, const HubFile& file, const fs::path& partial) {
  for (int failures = 0;; ++failures) {
    HubRequest request(settings, file);
    if (request.get_rest(partial)) return;
    if (request.made_progress()) failures = 0;
    request.back_off(failures);
  }
}

}  // namespace cairn
