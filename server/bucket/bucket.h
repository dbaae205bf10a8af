#pragma once

#include <functional>
#include <map>

#include <atomic>
#include "server/bucket/keyring.h"
#include "server/upstream/source.h"

namespace mm {

struct Object {
  std::string body;  // Only from get().
  std::string etag;
  std::uint64_t size = 0;
  Duration age{};  // By the store's own clock.
};

// True for a bucket error that may be temporary, false for a refusal.
bool is_outage(const Error& error);
Error read_only_error();

// The objects under one prefix of an S3 bucket. Their names need no escaping. Every call blocks,
// any thread may make it, and what the store does wrong is Errc::bucket.
class Bucket {
 public:
  // Contacts nothing.
  static Result<std::unique_ptr<Bucket>> open(const Settings& settings);
  Bucket(const Settings& settings, const aws::Config& config);

  // "s3://name/prefix"
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_read_only() const { return is_read_only_; }
  // The secret access key, unless it is one that expires or comes from a program.
  [[nodiscard]] const std::string& lasting_secret() const { return lasting_secret_; }
  // For a fill. Does not block.
  [[nodiscard]] Source source_of(const std::string& object);
  void cancel() { http_.cancel(); }

  // Nothing if there is no such object.
  Result<std::optional<Object>> get(const std::string& object) { return read("GET", object); }
  Result<std::optional<Object>> head(const std::string& object) { return read("HEAD", object); }
  Result<void> put(const std::string& object, std::string_view body);
  // Writes only if the object has that ETag or, with no ETag, is absent. False if not written.
  Result<bool> put_if(const std::string& object, std::string_view body,
                      const std::string& etag = "");
  // Ceph honours the ETag of a conditional write only without its quotes.
  void use_bare_etags() { wants_bare_etags_ = true; }
  Result<void> remove(const std::string& object);

  using Page = std::map<std::string, Object>;
  Result<void> list(const std::string& folder,
                    const std::function<Result<void>(const Page&)>& take);

  struct Upload {
    std::string object;
    std::string id;
  };
  using Parts = std::map<std::uint64_t, Object>;  // By number, from 1.
  Result<std::string> begin_upload(const std::string& object);
  // Nothing if the store has dropped the upload.
  Result<std::optional<Parts>> parts_of(const Upload& upload);
  Result<Object> put_part(const Upload& upload, std::uint64_t number, std::string_view bytes);
  Result<void> complete(const Upload& upload, const Parts& parts);
  Result<void> abort(const Upload& upload);

 private:
  struct Reply : BlockingHttpClient::Reply {
    bool is_for_retry = false;
  };

  Result<std::optional<Object>> read(const std::string& method, const std::string& object);
  // Retries what is quick to retry. Any status but a success or a `tolerated` one is an error.
  Result<Reply> send(BlockingHttpClient::Message message,
                     std::initializer_list<int> tolerated = {});
  [[nodiscard]] Error refusal(const BlockingHttpClient::Message& message,
                              const BlockingHttpClient::Reply& reply) const;
  [[nodiscard]] std::string url_of(const std::string& object) const {
    return url_ + prefix_ + object;
  }
  [[nodiscard]] std::string url_of(const Upload& upload, const std::string& query = "") const;

  const std::string url_;
  const std::string prefix_;
  const std::string name_;
  const bool is_read_only_;
  const std::string lasting_secret_;
  std::atomic<bool> wants_bare_etags_ = false;
  BlockingHttpClient http_;
  Keyring keyring_;
};

}  // namespace mm
