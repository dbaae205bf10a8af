#include "tests/store/workload.h"

#include <spdlog/spdlog.h>

#include "server/store/added_mappings.h"
#include "server/store/versions.h"
#include "tests/support/content.h"
#include "tests/support/scratch.h"

namespace mm::test {
namespace {

constexpr std::size_t file_size = 6000;
constexpr std::size_t half = file_size / 2;

struct Item {
  std::string key;
  unsigned seed = 0;

  [[nodiscard]] std::string content() const { return weights(file_size, seed); }
  [[nodiscard]] NewVersion new_version() const {
    return {.version = {.key = key, .sha256 = Sha256::of(content()), .size = file_size},
            .hash_policy = key.starts_with("mapped") ? HashPolicy::if_first : HashPolicy::none};
  }
};

const std::vector<Item> items = {{"mapped/a", 1}, {"cached/b", 2}, {"cached/c", 3},
                                 {"cached/d", 4}, {"mapped/d", 4}, {"mapped/e", 5}};

Result<std::unique_ptr<Store>> open_store(Disk& disk, const fs::path& folder,
                                          Role role = Role::server,
                                          const PrivateRoots& roots = {}) {
  spdlog::set_level(spdlog::level::off);
  Result<std::unique_ptr<Store>> store =
      Store::open(disk, folder, {.max_size = 3 * file_size}, role, roots);
  if (store) {
    (*store)->attach(
        {.is_mapped = [](const std::string& key) { return key.starts_with("mapped"); }});
  }
  return store;
}

Result<void> fill_half(Store& store, const Item& item) {
  const Result<std::shared_ptr<Partial>> partial = store.partials().create(item.key);
  if (!partial) return partial.error();
  MM_TRY(store.make_room(**partial, {file_size, file_size}));
  MM_TRY(store.partials().write(**partial, 0, item.content().substr(0, half)));
  return store.partials().checkpoint(**partial, "half");
}

// It takes the checkpoint's word for the first half, as a fill of a file without a hash must.
Result<void> fill_rest(Store& store, const Item& item) {
  const Result<std::shared_ptr<Partial>> partial = store.partials().resume(item.key);
  if (!partial) return partial.error();
  if (!*partial) return Error{Errc::not_found, "nothing to resume"};
  MM_TRY(store.partials().write(**partial, half, item.content().substr(half)));
  return store.commit(**partial, item.new_version());
}

Result<void> obtain(Store& store, const Item& item) {
  const Result<bool> reused = store.reuse(item.new_version());
  if (!reused) return reused.error();
  if (*reused) return {};
  MM_TRY(fill_half(store, item));
  return fill_rest(store, item);
}

// Nothing for a miss.
std::optional<std::string> served_for(Store& store, const Item& item) {
  const KeyRecord known = store.catalog().read(versions::record_of_key, EntryKey{item.key}).value();
  if (!known.entry) return std::nullopt;
  const std::optional<Blob> blob = store.blobs().open(known.entry->version.sha256).value();
  return blob ? std::optional(contents_of(blob->file.path())) : std::nullopt;
}

std::string broken_promise(Store& store, const Promises& promises) {
  for (const Item& item : items) {
    const std::optional<std::string> served = served_for(store, item);
    if (served && *served != item.content()) return item.key + " has wrong bytes";
    if (!promises.mapped_files.contains(item.key)) continue;
    if (!served) return item.key + " is lost";
    const auto known = store.catalog().read(versions::record_of_key, EntryKey{item.key});
    if (known.value().learned != Sha256::of(*served)) return item.key + " has lost its hash";
  }
  const std::vector<std::string> added = store.catalog().read(added_mappings::all).value();
  for (const std::string& key : promises.added_mappings) {
    if (std::ranges::count(added, key) == 0) return "the mapping of " + key + " is lost";
  }
  return "";
}

std::string flaw_in(Store& store, const Promises& promises) {
  const auto integrity = store.catalog().read([](Database& database) {
    Rows rows = database.query("PRAGMA integrity_check");
    return rows.next() ? rows.text(0) : "";
  });
  if (integrity.value() != "ok") return "the catalog is damaged: " + *integrity;
  if (std::string broken = broken_promise(store, promises); !broken.empty()) return broken;

  store.gc({.is_routine = true}).value();
  for (const Item& item : items) std::ignore = fill_rest(store, item);
  if (std::string broken = broken_promise(store, promises); !broken.empty()) return broken;
  if (fs::exists(store.folder().main().damaged())) return "a file had to be set aside";

  // The mapped files take the whole quota, so this fails if any room has leaked.
  for (const Item& item : items) {
    if (!item.key.starts_with("mapped")) continue;
    store.gc({.max_size = 0}).value();
    const Result<void> obtained = obtain(store, item);
    if (!obtained) return item.key + " cannot be stored: " + obtained.error().message();
  }
  if (!fs::is_empty(store.folder().main().fills())) return "a partial is never cleared away";
  return "";
}

}  // namespace

void run_workload(Disk& disk, const fs::path& folder, Promises& promises) {
  const Result<std::unique_ptr<Store>> opened = open_store(disk, folder);
  if (!opened) return;
  Store& store = **opened;
  for (const Item& item : items) {
    if (!obtain(store, item) || !item.key.starts_with("mapped")) continue;
    promises.mapped_files.insert(item.key);
    if (store.catalog().write(Durability::full, added_mappings::put, item.key, item.key, Time())) {
      promises.added_mappings.insert(item.key);
    }
  }
  std::ignore = store.gc({.is_routine = true});
}

void run_recovery(Disk& disk, const fs::path& folder) {
  const Result<std::unique_ptr<Store>> opened = open_store(disk, folder);
  if (!opened) return;
  std::ignore = (*opened)->gc({.is_routine = true});
  for (const Item& item : items) std::ignore = fill_rest(**opened, item);
}

testing::AssertionResult stays_sound(const fs::path& folder,
                                     const std::function<Promises()>& meanwhile) {
  const Scratch state;
  Disk disk;
  const Result<std::unique_ptr<Store>> store =
      open_store(disk, folder, Role::job, {.lasting = {state.path() / "private"}});
  const Promises promises = meanwhile();
  const std::string flaw = store ? flaw_in(**store, promises) : store.error().message();
  return testing::AssertionResult(flaw.empty()) << flaw;
}

testing::AssertionResult is_sound(Disk& disk, const fs::path& folder, const Promises& promises) {
  const Result<std::unique_ptr<Store>> store = open_store(disk, folder);
  const std::string flaw = store ? flaw_in(**store, promises) : store.error().message();
  return testing::AssertionResult(flaw.empty()) << flaw;
}

testing::AssertionResult is_sound(const Image& image, const Promises& promises) {
  const Scratch folder;
  image.write_to(folder.path());
  FaultyDisk disk(folder.path());
  return is_sound(disk, folder.path(), promises);
}

}  // namespace mm::test
