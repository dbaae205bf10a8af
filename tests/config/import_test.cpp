#include "config/import/import.h"

#include <gmock/gmock.h>

#include <map>
#include "config/import/scan.h"

namespace mm {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

const std::string hash(64, 'a');

Json mappings_in(const std::string& name, const std::string& text, const std::string& base = "") {
  const Result<Imported> imported = import_map(name, text, base);
  return imported ? imported->map["mappings"] : Json(imported.error().message());
}

std::string failure_of(const std::string& name, const std::string& text) {
  return import_map(name, text, "").error().message();
}

TEST(ImportHook, ReadsEveryWayOfWritingAnEntry) {
  const std::string hook = R"py("""A docstring with URL_MAP = { and a ' in it."""
import urllib.request
from urllib.parse import quote

LOGGER = logging.getLogger(__name__)
BASE = "https://bucket.test"
URL_MAP: Dict[str, str] = {
    # a comment with a "quote
    "http://h/a": f"{BASE}/old",
    'http://h/b?raw=true': f'{BASE}/b' + quote("?raw=true"),  # trailing
    "http://h/c#frag": (
        f"{BASE}/long/"
        "wrapped"
    ),
    "http://h/d": BASE \
        + urllib.parse.quote("/a b", safe="/"),
    "http://h/e": f"{BASE}/{quote('x y')}",
    "http://h/a": f"{BASE}/new"
}
URL_MAP["http://h/f"] = "https://other.test/f"

def rewrite(url):
    if url not in URL_MAP:
        raise RuntimeError(f"add {url} to URL_MAP")
    new_url = URL_MAP[url]
)py";
  EXPECT_EQ(mappings_in("request_hook.py", hook),
            Json({{"http://h/a", "{BASE}/new"},
                  {"http://h/b?raw=true", "{BASE}/b%3Fraw%3Dtrue"},
                  {"http://h/c#frag", "{BASE}/long/wrapped"},
                  {"http://h/d", "{BASE}/a%20b"},
                  {"http://h/e", "{BASE}/x%20y"},
                  {"http://h/f", "https://other.test/f"}}));
  EXPECT_THAT(import_map("hook.py", hook, "")->notes, testing::ElementsAre(HasSubstr("line 18")));
}

TEST(ImportHook, NamesTheLineOfWhatItCannotRead) {
  for (const char* entry :
       {R"("http://h/a": os.environ["X"],)", R"("http://h/a": run("x"),)", R"(**OTHERS,)",
        R"("http://h/a": "http://h/%s" % name,)", R"("http://h/a": f"{MISSING}/a",)",
        R"("http://h/a": "http://h/b" "http://h/c": "http://h/d")", R"("http://h/a": "open,)",
        R"("not a url": "http://h/b")", R"("http://h/a": f"{")"}) {
    EXPECT_THAT(failure_of("hook.py", std::string("\nURL_MAP = {\n") + entry + "\n}\n"),
                HasSubstr("line 3:"))
        << entry;
  }
  EXPECT_THAT(failure_of("hook.py", "URL_MAP = {}\nfor u in URLS:\n  URL_MAP[u] = u\n"),
              HasSubstr("line 3:"));
  EXPECT_THAT(failure_of("hook.py", "B = 'http://a'\nif x:\n  B = 'http://b'\nURL_MAP = {B: B}"),
              HasSubstr("line 3:"));
}

TEST(ImportHook, SurvivesBeingCutAnywhere) {
  const std::string hook =
      "B = 'http://b'\nURL_MAP = {'http://h/a': f'{B}/a' + quote('\\'', safe='')}";
  for (std::size_t size = 0; size < hook.size(); ++size)
    EXPECT_FALSE(import_map("hook.py", hook.substr(0, size), "")) << size;
  EXPECT_TRUE(import_map("hook.py", hook, ""));
}

TEST(ImportList, ReadsRegistriesAndChecksumListsAlike) {
  const Json expected = {{"http://h/zoo/m/a%20b.onnx", {{"sha256", hash}}}};
  for (const std::string& text :
       {hash + "  m/a b.onnx\n", hash + " *./m/a b.onnx\r\n\r\n", "SHA256 (m/a b.onnx) = " + hash,
        "# pooch\r'm/a b.onnx' sha256:" + hash + "\r",
        "\xef\xbb\xbf\"m/a b.onnx\"\t" + std::string(64, 'A') + " # note",
        "x " + hash + " http://h/zoo/m/a%20b.onnx", "m/a b.onnx\xc2\xa0" + hash}) {
    EXPECT_EQ(mappings_in("list", text, "http://h/zoo/"), expected) << text;
  }
}

TEST(ImportList, ReadsUrlsAsPeoplePasteThem) {
  EXPECT_EQ(
      mappings_in("list", " http://h/a \n\n- http://h/b  # why\n\"http://h/c\",\nhttp://h/a\n"),
      Json({{"http://h/a", Json::object()},
            {"http://h/b", Json::object()},
            {"http://h/c", Json::object()}}));
}

TEST(ImportList, SaysWhatIsWrongAndWhere) {
  EXPECT_THAT(failure_of("list", "http://h/a\nwords only\n"), HasSubstr("line 2:"));
  EXPECT_THAT(failure_of("list", "a.onnx " + hash), HasSubstr("--base"));
  EXPECT_THAT(failure_of("list", "http://h/a " + hash.substr(1)), HasSubstr("line 1:"));
  EXPECT_THAT(failure_of("list", "http://h/a " + hash + "\nhttp://h/a " + std::string(64, 'b')),
              HasSubstr("line 2:"));
  EXPECT_THAT(import_map("list", "a md5:" + hash.substr(32), "http://h")->notes,
              testing::ElementsAre(HasSubstr("not pinned")));
}

TEST(ImportList, ReadsThePinOfAUrlInEveryFormOfList) {
  const std::string url = "http://h/zoo/a.onnx";
  const std::vector<std::string> lists = {url + " 1234 " + hash,
                                          url + "\t1234\t" + hash + "\tmy a.onnx",
                                          url + "," + hash,
                                          "url;sha256\n" + url + ";" + hash + ";\n;;",
                                          url + ", " + hash,
                                          url + "|" + hash,
                                          '"' + url + "\",\"" + hash + '"',
                                          hash + "," + url,
                                          url + "#sha256=" + hash,
                                          url + "\n  out=b.onnx\n# why\n\tchecksum=sha-256=" + hash,
                                          "SHA256(a.onnx)= " + hash,
                                          "SHA2-256(a.onnx)= " + hash,
                                          hash + "  .\\a.onnx",
                                          hash + "  " + url};
  for (const std::string& text : lists) {
    EXPECT_EQ(mappings_in("list", text, "http://h/zoo"), Json({{url, {{"sha256", hash}}}})) << text;
  }
}

TEST(ImportList, GivesAria2sChecksumToEachMirrorAndToNoOtherFile) {
  EXPECT_EQ(mappings_in("list", "http://h/0\nhttp://h/a\thttp://m/a\n checksum=sha-256=" + hash +
                                    "\nhttp://h/b\n out=b"),
            Json({{"http://h/0", Json::object()},
                  {"http://h/a", {{"sha256", hash}}},
                  {"http://m/a", {{"sha256", hash}}},
                  {"http://h/b", Json::object()}}));
}

TEST(ImportList, ReadsNamesAsTheirToolsWriteThem) {
  const std::string md5(32, 'b');
  const std::map<std::string, std::string> lines = {{"a\\ b.npy " + hash, "a%20b.npy"},
                                                    {"m/\"a b\".npy " + hash, "m/a%20b.npy"},
                                                    {"\"it's, 2.npy\" " + hash, "it's,%202.npy"},
                                                    {"a%20b.npy " + hash, "a%20b.npy"},
                                                    {hash + "  a%20b.npy", "a%2520b.npy"},
                                                    {hash + "  2024 a.npy", "2024%20a.npy"},
                                                    {"\\" + hash + "  a\\\\b", "a%5Cb"},
                                                    {hash + "  " + md5, md5},
                                                    {md5 + " " + hash, md5}};
  for (const auto& [text, name] : lines) {
    EXPECT_EQ(mappings_in("list", text, "http://h"),
              Json({{"http://h/" + name, {{"sha256", hash}}}}))
        << text;
  }
}

TEST(ImportList, PinsNoOtherHashOfTheSameLength) {
  for (const std::string& text : {"SHA3-256(a)= " + hash, "a blake2s:" + hash}) {
    EXPECT_EQ(mappings_in("list", text, "http://h"), Json({{"http://h/a", Json::object()}}))
        << text;
  }
}

TEST(ImportList, RefusesByItsLineWhatCouldBeReadInTwoWays) {
  for (const std::string& text :
       {"a.onnx 1234 " + hash, "http://h/a.onnx b.onnx " + hash, hash + " 1234 a.onnx",
        "gs://b/a.onnx " + hash, "http://h/a 12\t" + hash, "a 12\t" + hash,
        "http://h/a\t#N/A\t" + hash, "m\\a.onnx " + hash, hash + "  C:\\m\\a.onnx",
        hash + " " + std::string(64, 'b'), "a.onnx\tResNet\t" + hash,
        "http://h/a.onnx," + hash.substr(1), hash + " http://h/a.onnx b.onnx",
        std::string("http://h/a.onnx;ResNet"), std::string("http://h/a http://h/b"),
        std::string("  checksum=sha-256=abc"), std::string("out=a.onnx")}) {
    EXPECT_THAT(mappings_in("list", "http://h/0\n" + text, "http://h").dump(), HasSubstr("line 2:"))
        << text;
  }
}

TEST(Scan, FindsModelUrlsInCodeAndProse) {
  std::vector<std::string> found;
  for (const Mention& mention : model_urls_in(R"(See [it](https://h/a.onnx), or https://h/docs.html.
url = ("https://h/zoo/"
       "b.pth")
`x <https://github.com/o/r/raw/main/cat.png>`_ f"https://h/{name}.onnx" https://h/src.zip
Then https://h/models/c.tar.gz.)")) {
    found.push_back(std::to_string(mention.line) + " " + mention.url.str());
  }
  EXPECT_THAT(found, testing::ElementsAre("1 https://h/a.onnx", "2 https://h/zoo/b.pth",
                                          "4 https://github.com/o/r/raw/main/cat.png",
                                          "5 https://h/models/c.tar.gz"));
}

}  // namespace
}  // namespace mm
