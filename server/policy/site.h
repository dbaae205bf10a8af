#pragma once

#include "common/headers.h"
#include "common/url.h"

namespace mm {

// A host's ways. This base is plain HTTP, about which nothing is known.
class Site {
 public:
  virtual ~Site() = default;

  // Whether the URL's own layout says that its bytes never change.
  [[nodiscard]] virtual bool is_immutable(const Url& url) const;

  // Which of upstream's fields are stored and sent with the file.
  [[nodiscard]] virtual Headers kept_headers(const Headers& answer) const;
};

const Site& site_for(const Url& url);

bool is_commit(std::string_view revision);

}  // namespace mm
