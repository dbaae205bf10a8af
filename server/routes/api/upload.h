#pragma once

#include "common/crypto.h"
#include "server/store/store.h"

namespace mm::api {

// A file on its way into the store. Every call blocks.
class Upload {
 public:
  Upload(Store& store, const Sha256& sha256) : store_(store), sha256_(sha256) {}

  Result<void> begin(const std::optional<std::uint64_t>& size);
  Result<void> add(const std::string& block);
  // Stores the file if `received` is a success. On any failure, removes the partial file.
  Result<void> end(const Result<void>& received);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool was_stored_already() const { return !partial_; }

 private:
  Result<void> commit();

  Store& store_;
  const Sha256 sha256_;
  std::shared_ptr<Partial> partial_;
  Hasher hasher_{Algorithm::sha256};
  std::uint64_t size_ = 0;
  std::optional<std::uint64_t> announced_;
};

}  // namespace mm::api
