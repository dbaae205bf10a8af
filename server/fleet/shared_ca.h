#pragma once

#include "server/fleet/ledger.h"

namespace mm {

struct CaFiles {
  std::string key;    // The private key and its certificate.
  std::string roots;  // What clients must trust.
};

// Where a node stores its active CA.
class CaStorage {
 public:
  virtual ~CaStorage() = default;
  [[nodiscard]] virtual CaFiles files() const = 0;
  virtual Result<void> replace(const CaFiles& files) = 0;
};

// Keeps a node on the CA that the ledger names. In the bucket the CA's private key is encrypted
// with the fleet's key, since pull-request runners may read there. Every call blocks.
class SharedCa {
 public:
  SharedCa(Bucket& bucket, Ledger& ledger, CaStorage& home)
      : bucket_(bucket), ledger_(ledger), storage_(home) {}

  // Until this is called, the node uses its own CA.
  void set_fleet_key(const std::string& key);
  // Installs the fleet's CA, or publishes this node's if the fleet has none yet.
  Result<void> follow();
  Result<void> rotate_to(const CaFiles& next);

 private:
  // False if the fleet's CA is no longer `current`.
  Result<bool> publish(const CaFiles& files, const layout::Json& current);

  Bucket& bucket_;
  Ledger& ledger_;
  CaStorage& storage_;
  std::mutex following_;
  std::string fleet_key_;  // Guarded by `following_`.
};

// The objects of every CA that the fleet has had.
Result<std::vector<std::string>> stored_cas(Bucket& bucket);
// Encrypts the CA keys that an older node wrote unencrypted.
Result<void> seal_stored_cas(Bucket& bucket, const std::string& fleet_key);

}  // namespace mm
