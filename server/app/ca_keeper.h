#pragma once

#include <memory>
#include <mutex>

#include "common/disk.h"
#include "server/net/authority.h"
#include "server/routes/trust.h"

namespace mm {

Result<PemPair> read_pem_pair(const fs::path& certificate, const fs::path& key);

// Holds the CA in force.
class CaKeeper final : public Trust {
 public:
  // The one in a data folder, made at first start.
  Result<void> open(Disk& disk, const fs::path& folder);
  // One that is kept elsewhere, or nowhere.
  Result<void> adopt(const PemPair& pem);

  [[nodiscard]] std::shared_ptr<Authority> authority() const;
  [[nodiscard]] std::string roots() const override;
  [[nodiscard]] Time expires() const override { return authority()->expires(); }
  Result<void> rotate() override;

 private:
  Result<void> install(const PemPair& pem, std::string roots);
  Result<void> create(const std::string& earlier_roots);

  Disk* disk_ = nullptr;  // Null unless the CA is ours to replace.
  fs::path folder_;
  std::mutex rotating_;

  mutable std::mutex mutex_;
  std::shared_ptr<Authority> authority_;
  std::string roots_;
};

}  // namespace mm
