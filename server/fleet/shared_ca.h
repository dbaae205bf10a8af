#pragma once

#include "server/fleet/ledger.h"

namespace mm {

struct CaFiles {
  std::string key;    // With its certificate.
  std::string roots;  // What clients must trust.
};

// Where a node keeps the CA in force.
class CaStorage {
 public:
  virtual ~CaStorage() = default;
  [[nodiscard]] virtual CaFiles files() const = 0;
  virtual Result<void> replace(const CaFiles& files) = 0;
};

// Keeps a node on the CA that the ledger names. The bucket has its private key only under the
// fleet's key, since pull-request runners may read there. Every call blocks.
class SharedCa {
 public:
  SharedCa(Bucket& bucket, Ledger& ledger, CaStorage& home)
      : bucket_(bucket), ledger_(ledger), storage_(home) {}

  // Until it has one, the node keeps to its own CA.
  void set_fleet_key(const std::string& key);
  // If the fleet has no CA yet, this node's becomes it.
  Result<void> follow();
  Result<void> rotate_to(const CaFiles& next);

 private:
  // False if the fleet's is not `current`.
  Result<bool> publish(const CaFiles& files, const layout::Json& current);

  Bucket& bucket_;
  Ledger& ledger_;
  CaStorage& storage_;
  std::mutex following_;
  std::string fleet_key_;  // Under that mutex.
};

// The objects of every CA that the fleet has had.
Result<std::vector<std::string>> stored_cas(Bucket& bucket);
// Encrypts those that an older node has written in clear.
Result<void> seal_stored_cas(Bucket& bucket, const std::string& fleet_key);

}  // namespace mm
