// bin/modelmirror of the tarball. It is linked statically, and starts the real program under the
// loader and the libraries in ../lib. Those are named in arguments, not in LD_LIBRARY_PATH, so that
// the commands that `modelmirror run` starts keep the machine's own.

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr int could_not_be_done = 3;

int fail(const std::string& what, const std::error_code& error) {
  std::fprintf(stderr,
               "modelmirror: cannot %s: %s; unpack the whole tarball, and link to its "
               "bin/modelmirror rather than copying it\n",
               what.c_str(), error.message().c_str());
  return could_not_be_done;
}

}  // namespace

int main(int count, char** arguments) {
  // Unlike /proc/self/exe, this is there in an empty root.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* started_as = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  std::error_code error;
  const fs::path top = fs::canonical(started_as, error).parent_path().parent_path();
  if (error) return fail("find its own folder", error);
  if (::setenv("MODELMIRROR_SPARE_ROOTS", (top / "share/modelmirror/roots.pem").c_str(), 1) != 0) {
    return fail("set a variable", {errno, std::generic_category()});
  }

  // The loader has the program's name, since that is the one that ps and top show.
  const fs::path loader = top / "lib/modelmirror";
  const fs::path program = top / "lib/program";
  // The loader would split the folder's own name at a colon.
  std::vector<const char*> words = {loader.c_str(), "--inhibit-cache", "--library-path", "$ORIGIN",
                                    program.c_str()};
  for (int at = 1; at < count; ++at) words.push_back(arguments[at]);
  words.push_back(nullptr);
  ::execv(loader.c_str(), const_cast<char* const*>(words.data()));
  error.assign(errno, std::generic_category());
  return fail("start " + loader.string(), error);
}
