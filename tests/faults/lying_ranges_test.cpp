#include "tests/faults/downloaders.h"

namespace mm::test {
namespace {

constexpr std::size_t break_at = 300'000;

// How an origin answers the request that resumes a download.
struct RangeLie {
  const char* name;
  void (*tell)(Exchange& exchange, const std::string& content, std::size_t from);
};

void send_part(Exchange& exchange, int status, const std::string& label, std::string_view body) {
  exchange.reply(status, body, {{"ETag", "\"1\""}, {"Content-Range", label}});
}

const std::vector<RangeLie> range_lies = {
    {"Ignored", [](Exchange& to, const std::string& all,
                   std::size_t) { to.reply(200, all, {{"ETag", "\"1\""}}); }},
    {"PartLabelledAsTheWhole",
     [](Exchange& to, const std::string& all, std::size_t from) {
       to.reply(200, all.substr(from), {{"ETag", "\"1\""}});
     }},
    {"PartInChunksLabelledAsTheWhole",
     [](Exchange& to, const std::string& all, std::size_t from) {
       chunked(all.substr(from), {{"ETag", "\"1\""}})(to);
     }},
    {"PartUnderStatus200",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 200, content_range(from, all.size(), all.size()), all.substr(from));
     }},
    {"WholeUnderStatus206",
     [](Exchange& to, const std::string& all, std::size_t) {
       send_part(to, 206, content_range(0, all.size(), all.size()), all);
     }},
    {"PartWithoutALabel",
     [](Exchange& to, const std::string& all, std::size_t from) {
       to.reply(206, all.substr(from), {{"ETag", "\"1\""}});
     }},
    {"StartsEarlier",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(from - 9999, all.size(), all.size()),
                 all.substr(from - 9999));
     }},
    {"StartsLater",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(from + 9999, all.size(), all.size()),
                 all.substr(from + 9999));
     }},
    {"ShiftedByOneUnderTheRightLabel",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(from, all.size(), all.size()),
                 all.substr(from - 1, all.size() - from));
     }},
    {"FromTheStartUnderTheRightLabel",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(from, all.size(), all.size()),
                 all.substr(0, all.size() - from));
     }},
    {"LabelledAsTheStart",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(0, all.size() - from, all.size()), all.substr(from));
     }},
    {"LabelledAsAWholeShorterFile",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(0, all.size() - from, all.size() - from), all.substr(from));
     }},
    {"Capped",
     [](Exchange& to, const std::string& all, std::size_t from) {
       const std::string part = all.substr(from, 200'000);
       send_part(to, 206, content_range(from, from + part.size(), all.size()), part);
     }},
    {"ShorterThanItsLabel",
     [](Exchange& to, const std::string& all, std::size_t from) {
       send_part(to, 206, content_range(from, all.size(), all.size()), all.substr(from, 5000));
     }},
    {"ChunksThatEndBeforeTheirLabel",
     [](Exchange& to, const std::string& all, std::size_t from) {
       to.head(206, {{"ETag", "\"1\""},
                     {"Transfer-Encoding", "chunked"},
                     {"Content-Range", content_range(from, all.size(), all.size())}})
           .send(chunk(all.substr(from, 200'000)) + chunk(""));
     }},
    {"WithoutATotal",
     [](Exchange& to, const std::string& all, std::size_t from) {
       const std::string label = content_range(from, all.size(), all.size());
       send_part(to, 206, label.substr(0, label.find('/')) + "/*", all.substr(from));
     }},
    {"Multipart",
     [](Exchange& to, const std::string& all, std::size_t from) {
       to.reply(206, "--b\r\n\r\n" + all.substr(from) + "\r\n--b--\r\n",
                {{"ETag", "\"1\""}, {"Content-Type", "multipart/byteranges; boundary=b"}});
     }},
    {"Unsatisfiable", [](Exchange& to, const std::string&, std::size_t) { to.reply(416); }},
    {"NotModified",
     [](Exchange& to, const std::string&, std::size_t) { to.head(304, {{"ETag", "\"1\""}}); }},
    {"Empty", [](Exchange& to, const std::string&, std::size_t) { to.reply(200); }},
};

struct LyingRanges : Downloading, testing::WithParamInterface<LieCase> {};

// The first answer breaks off, every range is a lie, and the whole file is given honestly.
TEST_P(LyingRanges, AreMendedOutOfTheClientsSight) {
  const auto [row, downloader] = GetParam();
  const Headers headers = {{"ETag", "\"1\""}, {"Accept-Ranges", "bytes"}};
  const Script lie = [content = model, tell = range_lies[row].tell](Exchange& exchange) {
    tell(exchange, content, range_start(exchange));
  };
  start(downloader);

  for (const bool says_length : {true, false}) {
    const std::string target = says_length ? "/sized.bin" : "/chunked.bin";
    serve(target, (says_length ? cut_short : cut_chunks)(model, break_at, headers),
          file(model, {.headers = headers}), lie);
    const Reply first = download(target);
    EXPECT_TRUE(says_length ? delivered(first, model) : right_or_failed(first, model)) << target;
    EXPECT_TRUE(delivered(download(target), model)) << target;
  }
}

INSTANTIATE_TEST_SUITE_P(Upstream, LyingRanges,
                         testing::Combine(testing::Range<std::size_t>(0, range_lies.size()),
                                          every_downloader()),
                         [](const auto& test) {
                           return range_lies[std::get<0>(test.param)].name +
                                  name_of(std::get<1>(test.param));
                         });

struct UnaskedRanges : Downloading, testing::WithParamInterface<Downloader> {};

TEST_P(UnaskedRanges, APartInAnswerToAPlainRequestIsNotTheFile) {
  start(GetParam());

  for (const int status : {200, 206}) {
    for (const std::size_t from : {0, 1000}) {
      const Headers label = {{"Content-Range", content_range(from, 9000, model.size())}};
      origin.on(path, reply(status, model.substr(from, 9000 - from), label));
      EXPECT_TRUE(failed_visibly(download(path))) << status << " from " << from;
    }
  }
  EXPECT_EQ(files_in(mirror.data_dir() / "blobs"), 0);
}

INSTANTIATE_TEST_SUITE_P(Upstream, UnaskedRanges, every_downloader(),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace mm::test
