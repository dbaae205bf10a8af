#include "server/fleet/audit.h"

#include "server/store/upload_queue.h"

namespace mm {
namespace {

using Sizes = std::map<std::string, std::uint64_t>;  // By name.

Result<Sizes> objects_in(Bucket& bucket) {
  Sizes sizes;
  for (const std::string& folder : {layout::blobs, layout::records, layout::claims}) {
    MM_TRY(bucket.list(folder, [&](const Bucket::Page& page) {
      for (const auto& [name, object] : page) sizes[name] = object.size;
      return Result<void>();
    }));
  }
  return sizes;
}

bool has_all_of(const Sizes& objects, const upload_queue::Uploaded& arrival) {
  const auto blob = objects.find(layout::blob(arrival.sha256));
  return blob != objects.end() && blob->second == arrival.size &&
         objects.contains(layout::record(arrival.key));
}

}  // namespace

Result<std::size_t> audit(Bucket& bucket, Store& store, const Replica& replica) {
  const Result<Sizes> objects = objects_in(bucket);
  if (!objects) return objects.error();
  // A blob uploaded since the listing is queued needlessly, which costs only another check.
  return store.catalog().write(Durability::relaxed, [&](Database& database) {
    std::size_t lost = 0;
    for (const upload_queue::Uploaded& arrival : upload_queue::arrivals(database)) {
      if (!has_all_of(*objects, arrival) &&
          upload_queue::mark_not_uploaded(database, arrival.sha256, wall_time()))
        ++lost;
    }
    for (const auto& [key, hash] : membership::settled(database)) {
      if (objects->contains(layout::claim(key)) || replica.hold_on(key)) continue;
      membership::unsettle(database, key, hash);
      ++lost;
    }
    return lost;
  });
}

}  // namespace mm
