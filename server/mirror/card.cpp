#include "server/mirror/card.h"

namespace mm {
namespace {

std::string texts_of(const Version& version) {
  const Description& about = version.description;
  std::string texts;
  for (const std::string& text : {version.key, about.etag, about.headers.wire(), about.source,
                                  about.upstream_etag, about.upstream_last_modified}) {
    texts.append(text).push_back('\0');
  }
  texts.shrink_to_fit();
  return texts;
}

}  // namespace

Card::Card(const Ready& ready)
    : texts_(texts_of(ready.entry.version)),
      tally_(ready.tally),
      file_status_(ready.file_status),
      blocks_(ready.blocks),
      id_(ready.entry.version.id),
      last_modified_(ready.entry.version.description.last_modified),
      fetched_at_(ready.entry.version.fetched_at),
      checked_at_(ready.entry.checked_at),
      size_(ready.entry.version.size),
      status_(ready.entry.version.description.status),
      visibility_(ready.entry.version.visibility),
      is_in_set_(ready.entry.is_in_set),
      has_other_versions_(ready.entry.has_other_versions),
      sha256_(ready.entry.version.sha256),
      learned_(ready.learned) {}

Ready Card::unpack() const {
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
          .tally = tally_};
}

}  // namespace mm
