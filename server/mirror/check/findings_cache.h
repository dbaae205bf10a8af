#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "common/workers.h"
#include "server/formats/findings.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Searches each file once, however many clients want it. Any thread may use it.
class FindingsCache {
 public:
  explicit FindingsCache(Workers& disk) : disk_(disk) {}

  using Found = Result<std::shared_ptr<const formats::Findings>>;
  using Open = std::function<Result<formats::SharedSource>()>;

  // Keeps the client waiting meanwhile, for a response that is expected to have this head.
  Task<Found> find(RequestContext& context, const Sha256& sha256, const std::string& name,
                   const Open& open, std::optional<ExpectedHead> expected);

 private:
  struct Search;
  static Task<> run(Workers& disk, std::shared_ptr<Search> search, formats::SharedSource source,
                    std::string name);
  // The flag says that the caller is to run it.
  std::pair<std::shared_ptr<Search>, bool> join(const Sha256& sha256, const std::string& name);

  Workers& disk_;
  std::mutex mutex_;
  std::map<std::pair<Sha256, bool>, std::shared_ptr<Search>> searches_;
};

}  // namespace mm
