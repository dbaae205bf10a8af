#include "server/protocols/resource.h"

#include "server/protocols/protocol.h"

namespace mm {

Url Resource::url() const { return protocol->url_of(*this); }
std::string Resource::name() const { return protocol->name_of(*this); }
std::string Resource::path() const { return protocol->path_of(*this); }

Resource Resource::at(std::string_view commit) const {
  return {protocol, kind, repository, std::string(commit), part};
}

Resource Resource::description() const { return protocol->description_of(*this); }
Resource Resource::listing() const { return protocol->listing_of(*this); }
Resource Resource::file(std::string_view file_path) const {
  return protocol->file_of(*this, file_path);
}

}  // namespace mm
