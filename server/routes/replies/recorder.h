#pragma once

#include <mutex>
#include <set>

#include "server/policy/replies.h"
#include "server/routes/problem.h"

namespace mm {

// What `run --lock` learns that the traffic log cannot hold: the replies, and the requests that a
// lock cannot hold, which are its gaps. It outlives the server. Any thread may call it.
class Recorder {
 public:
  // Large bodies wait in `folder`.
  explicit Recorder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Of several replies to one request, the last is kept. Blocks.
  Result<void> add(RecordedReply reply);
  // The request has been served as a file, so its earlier refusals and failures do not count.
  void note_served(const ReplyKey& key, std::string_view accept);

  // A gap that is not final is closed by any other response to the same request.
  enum class Gap : std::uint8_t { final, passing };
  void add_gap(const ReplyKey& key, std::string cause, std::string_view remedy,
               Gap gap = Gap::final);
  // For a URL whose query may hold a secret.
  void add_secret_url(const Url& url);
  // An object store's client has read the URL, and will expect the same fields.
  void note_object(const Url& url);
  [[nodiscard]] bool is_object(const Url& url) const;

  void note_links(const SignedLinks& links);
  [[nodiscard]] std::optional<Url> signed_link_for(const Url& link) const;

  // A cookie that a host gives to any visitor is no login.
  void note_guest_cookies(const Headers& response);
  // A request that may log in can turn its cookies into a login.
  void distrust_cookies(const Headers& request);
  // The request's fields that may grant access.
  [[nodiscard]] Headers possible_credentials(const Headers& request) const;

  // The Accept with which a file was asked for, if that was specific.
  [[nodiscard]] std::string accept_of(const Url& url) const;

  struct Recording {
    Replies replies;
    std::map<std::string, Problem> gaps;  // By the request's name.
    std::set<std::string> unsteady;       // The URLs that gave several replies.
  };
  [[nodiscard]] Recording recording() const;

 private:
  const std::filesystem::path folder_;
  mutable std::mutex mutex_;
  Recording recording_;
  SignedLinks links_;
  std::set<std::string, std::less<>> guest_cookies_;
  std::set<std::string, std::less<>> login_cookies_;
  std::map<std::string, std::string> accepts_;
  std::set<std::string> objects_;
};

}  // namespace mm
