#pragma once

#include <memory>
#include <mutex>

#include "common/disk.h"
#include "server/fleet/shared_ca.h"
#include "server/net/authority.h"
#include "server/routes/ca_control.h"

namespace mm {

Result<PemPair> read_pem_pair(const fs::path& certificate, const fs::path& key);

// Holds the current CA.
class LocalCa final : public CaControl, public CaStorage {
 public:
  // Opens the CA in a data folder, creating it at first start.
  Result<void> open(Disk& disk, const fs::path& folder);
  // Uses a CA that is stored elsewhere, or only in memory.
  Result<void> adopt(const PemPair& pem);

  [[nodiscard]] std::shared_ptr<Authority> authority() const;
  [[nodiscard]] std::string roots() const override;
  [[nodiscard]] Time expires() const override { return authority()->expires(); }
  Result<void> rotate() override;

  // From now on, rotate() rotates the CA of the whole fleet.
  void share(SharedCa* shared) { shared_ = shared; }
  [[nodiscard]] CaFiles files() const override;
  Result<void> replace(const CaFiles& files) override;

 private:
  Result<void> install(const PemPair& pem, std::string roots);

  Disk* disk_ = nullptr;  // Null unless the CA is ours to replace.
  fs::path folder_;
  SharedCa* shared_ = nullptr;
  std::mutex rotating_;

  mutable std::mutex mutex_;
  std::shared_ptr<Authority> authority_;
  std::string roots_;
  std::string key_;
};

}  // namespace mm
