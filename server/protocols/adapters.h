#pragma once

#include "server/protocols/protocol.h"

// The list of adapters, and the ways to find one.
namespace mm {

std::span<const RepositoryProtocol* const> repository_protocols();

// Plain HTTP if no adapter serves the URL.
const Protocol& protocol_for(const Url& url);
// Null if no RepositoryProtocol serves the URL.
const RepositoryProtocol* repository_protocol_for(const Url& url);

// Empty unless the URL refers to one revision of a repository.
std::optional<Resource> resource_of(const Url& url);
// Like resource_of(), for any spelling of the URL.
std::optional<Resource> resource_behind(const Url& url);
// Like resource_of(), for a store key, which need not be a URL.
std::optional<Resource> resource_of_key(std::string_view key);

// Whether the text is meant as the name of a revision, and not as a URL.
bool is_revision_name(std::string_view text);
// Returns the resource of the document that describes the named revision.
Result<Resource> parse_revision_name(std::string_view name);

bool is_expected_absence(const Error& error);

}  // namespace mm
