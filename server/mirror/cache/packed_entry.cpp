#include "server/mirror/cache/packed_entry.h"

namespace mm {
namespace {

std::string texts_of(const Version& version) {
  const ResponseMeta& about = version.description;
  std::string texts;
  for (const std::string& text : {version.key, about.etag, about.headers.wire(), about.source,
                                  about.upstream_etag, about.upstream_last_modified}) {
    texts.append(text).push_back('\0');
  }
  texts.shrink_to_fit();
  return texts;
}

}  // namespace

PackedEntry::PackedEntry(const OpenEntry& open_entry)
    : texts_(texts_of(open_entry.entry.version)),
      counter_(open_entry.counter),
      file_status_(open_entry.file_status),
      blocks_(open_entry.blocks),
      id_(open_entry.entry.version.id),
      last_modified_(open_entry.entry.version.description.last_modified),
      fetched_at_(open_entry.entry.version.fetched_at),
      checked_at_(open_entry.entry.checked_at),
      size_(open_entry.entry.version.size),
      status_(open_entry.entry.version.description.status),
      visibility_(open_entry.entry.version.visibility),
      is_in_set_(open_entry.entry.is_in_set),
      has_other_versions_(open_entry.entry.has_other_versions),
      sha256_(open_entry.entry.version.sha256),
      learned_(open_entry.learned) {}

OpenEntry PackedEntry::unpack() const {
  std::string_view rest = texts_;
  const auto next_text = [&rest] {
    const auto [text, after] = cut(rest, '\0');
    rest = after;
    return std::string(text);
  };
  Version version{.id = id_,
                  .key = next_text(),
                  .sha256 = sha256_,
                  .size = size_,
                  .visibility = visibility_,
                  .description = {.status = status_,
                                  .etag = next_text(),
                                  .last_modified = last_modified_,
                                  .headers = Headers::parse(next_text()),
                                  .source = next_text(),
                                  .upstream_etag = next_text(),
                                  .upstream_last_modified = next_text()},
                  .fetched_at = fetched_at_};
  return {.entry = {std::move(version), checked_at_, is_in_set_, has_other_versions_},
          .learned = learned_,
          .file_status = file_status_,
          .blocks = blocks_,
          .counter = counter_};
}

}  // namespace mm
