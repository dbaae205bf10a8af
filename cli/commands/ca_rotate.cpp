#include "cli/admin_client.h"
#include "cli/commands/commands.h"

namespace mm::cli {
namespace {

Result<Exit> rotate(const Arguments& arguments) {
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Result<Json> ca = admin->call("POST", "/ca/rotate");
  if (!ca) return ca.error();
  if (arguments.wants_json()) {
    print_json(*ca);
  } else {
    print_line("The new CA signs from now on, and expires on " + ca->value("expires_at", ""));
    print_note("/ca.pem has both roots; runners that keep a copy of it need the new one");
  }
  return Exit::success;
}

}  // namespace

Command ca_rotate_command() {
  return {.name = "ca rotate",
          .summary = "Replace the CA, and keep the old root in the bundle",
          .example = "modelmirror ca rotate",
          .scope = Scope::client,
          .run = rotate};
}

}  // namespace mm::cli
