// Writes the man page and the shell completions into the working directory.

#include <fstream>
#include <iostream>

#include "packaging/reference/reference.h"

namespace {

bool write_out(const char* name, const std::string& text) {
  std::ofstream file(name);
  file << text << std::flush;
  if (!file) std::cerr << "cannot write " << name << "; check the build folder's disk\n";
  return file.good();
}

}  // namespace

int main() {
  namespace reference = mm::reference;
  const bool is_done = write_out("modelmirror.1", reference::man_page()) &&
                       write_out("modelmirror.bash", reference::bash_completion()) &&
                       write_out("_modelmirror", reference::zsh_completion()) &&
                       write_out("modelmirror.fish", reference::fish_completion());
  return is_done ? 0 : 1;
}
