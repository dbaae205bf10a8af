#pragma once

#include "server/fleet/ledger.h"

namespace mm {

struct CaFiles {
  std::string key;    // With its certificate.
  std::string roots;  // What clients must trust.
};

// Where a node keeps the CA in force.
class CaHome {
 public:
  virtual ~CaHome() = default;
  [[nodiscard]] virtual CaFiles files() const = 0;
  virtual Result<void> replace(const CaFiles& files) = 0;
};

// Keeps a node on the CA that the ledger names. The key itself is not in the ledger, which
// pull-request runners may read. Every call blocks.
class SharedCa {
 public:
  SharedCa(Bucket& bucket, Ledger& ledger, CaHome& home)
      : bucket_(bucket), ledger_(ledger), home_(home) {}

  // If the fleet has no CA yet, this node's becomes it.
  Result<void> follow();
  Result<void> rotate_to(const CaFiles& next);

 private:
  // False if the fleet's is not `current`.
  Result<bool> publish(const CaFiles& files, const layout::Json& current);

  Bucket& bucket_;
  Ledger& ledger_;
  CaHome& home_;
  std::mutex following_;
};

}  // namespace mm
