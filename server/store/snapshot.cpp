#include "server/store/snapshot.h"

namespace mm {

// The copy is made as a partial, so that it is removed if a crash leaves it behind.
Result<std::shared_ptr<const File>> snapshot_catalog(Store& store) {
  const Result<std::shared_ptr<Partial>> made = store.partials().create("snapshot");
  if (!made) return made.error();
  const Partial& partial = **made;
  const Result<void> copied = store.catalog().read([&](Database& database) {
    // Absolute, or a name that starts with "file:" would be read as a URI.
    database.run("VACUUM INTO ?", fs::absolute(partial.file->path()).string());
  });
  MM_TRY(store.partials().remove(partial.name));
  MM_TRY(copied);
  return partial.file;
}

}  // namespace mm
