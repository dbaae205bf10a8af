#pragma once

#include "server/protocols/protocol.h"

// The list of adapters, and the ways to find one.
namespace mm {

std::span<const RepositoryProtocol* const> repository_protocols();

// Plain HTTP if no adapter serves the URL.
const Protocol& protocol_for(const Url& url);
// Null if no such adapter serves it.
const RepositoryProtocol* repository_protocol_for(const Url& url);

// Nothing unless the URL speaks of one revision of a repository.
std::optional<Resource> resource_of(const Url& url);
// The same for a key of the store, which need not be a URL.
std::optional<Resource> resource_of_key(std::string_view key);

// Whether the text is meant as the name of a revision, and not as a URL.
bool is_revision_name(std::string_view text);
// Gives the revision's description.
Result<Resource> parse_revision_name(std::string_view name);

bool is_expected_absence(const Error& error);

}  // namespace mm
