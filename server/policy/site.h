#pragma once

#include <optional>

#include "common/headers.h"
#include "common/url.h"
#include "server/policy/answer.h"
#include "server/policy/checksum.h"

namespace mm {

// A host's ways. This base is plain HTTP, about which nothing is known.
class Site {
 public:
  virtual ~Site() = default;

  // Whether the URL's own layout says that its bytes never change.
  [[nodiscard]] virtual bool is_immutable(const Url& url) const;
  // The fields that are stored and sent with the file at `url`, whichever source has answered.
  [[nodiscard]] virtual Headers kept_headers(const Url& url, const Answer& answer) const;
  [[nodiscard]] virtual std::optional<Checksum> checksum(const Answer& answer) const;
  // The size of the file that a redirect leads to, if it tells.
  [[nodiscard]] virtual std::optional<std::uint64_t> size_behind(const Answer& redirect) const;
  // Whether the answer says that there is no such file, and never will be.
  [[nodiscard]] virtual bool is_lasting_absence(const Url& url, const Answer& answer) const;
  // Whether what has its checksum is the file, even if it looks like a page or a pointer.
  [[nodiscard]] virtual bool vouches_for_content() const { return false; }
};

const Site& site_for(const Url& url);

}  // namespace mm
