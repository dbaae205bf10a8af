#include "server/routes/objects/assembly.h"

#include <fmt/format.h>

#include "server/mirror/fill/fill_spec.h"

namespace mm {
namespace {

constexpr std::size_t most_assemblies = 128;

}  // namespace

Result<std::optional<Sha256>> Assembly::add(std::uint64_t offset, std::string_view bytes,
                                            bool ends_response) {
  const std::scoped_lock lock(mutex_);
  if (has_ended_) return outcome_;
  const Result<void> written = write(offset, bytes);
  if (!size_ && ends_response) size_ = extents_.prefix();
  if (written && size_ != extents_.prefix()) return std::nullopt;
  outcome_ = written ? commit() : written.error();
  if (!outcome_ && partial_) std::ignore = store_.partials().remove(partial_->name);
  partial_.reset();
  has_ended_ = true;
  return outcome_;
}

Result<void> Assembly::write(std::uint64_t offset, std::string_view bytes) {
  if (!partial_) {
    const Result<std::shared_ptr<Partial>> made =
        store_.partials().create("assembly", Visibility::accepted);
    if (!made) return made.error();
    partial_ = *made;
  }
  const std::uint64_t total = std::min(extents_.total() + bytes.size(), size_.value_or(open_end));
  if (total > partial_->reserved) MM_TRY(store_.make_room(*partial_, {total, size_}));
  const ByteRange range{offset, offset + bytes.size()};
  for (const ByteRange hole : extents_.holes(range))
    MM_TRY(store_.partials().write(*partial_, hole.begin,
                                   bytes.substr(hole.begin - offset, hole.size())));
  const std::uint64_t hashed = extents_.prefix();
  extents_.add(range);
  return partial_->file->for_each_block({hashed, extents_.prefix()},
                                        [this](std::string_view block) { hasher_.update(block); });
}

Result<std::optional<Sha256>> Assembly::commit() {
  Version& version = version_.version;
  version.sha256 = hasher_.sha256();
  version.size = extents_.prefix();
  if (pin_.value_or(version.sha256) != version.sha256) {
    return Error{Errc::wrong_bytes,
                 fmt::format("{} sent bytes with SHA-256 {}, but the pin is {}", version.key,
                             version.sha256.hex(), pin_.value_or(Sha256()).hex()),
                 "restore the object, or remove its pin and record again"};
  }
  if (version.description.etag.empty()) version.description.etag = etag_of(version.sha256);
  MM_TRY(store_.commit(*partial_, version_));
  return std::optional(version.sha256);
}

std::shared_ptr<Assembly> Assemblies::join(const std::string& key, const std::string& version,
                                           std::shared_ptr<Assembly> fresh) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(latest_, [](const Named& named) { return named.assembly->has_ended(); });
  const auto found = std::ranges::find_if(
      latest_, [&](const Named& named) { return named.key == key && named.version == version; });
  if (found == latest_.end()) {
    latest_.push_front({key, version, std::move(fresh)});
  } else {
    latest_.splice(latest_.begin(), latest_, found);
  }
  if (latest_.size() > most_assemblies) latest_.pop_back();
  return latest_.front().assembly;
}

bool Assemblies::has(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(latest_, [&](const Named& named) {
    return named.key == key && !named.assembly->has_ended();
  });
}

}  // namespace mm
