#include <thread>

#include "common/crypto.h"
#include "common/encoding.h"
#include "tests/faults/downloaders.h"

namespace mm::test {
namespace {

Script until_close(const std::string& content, const Headers& headers = {}) {
  return [=](Exchange& exchange) { exchange.head(200, headers).send(content).hang_up(); };
}

Script raw_answer(const std::string& bytes) {
  return [=](Exchange& exchange) { exchange.raw(bytes).hang_up(); };
}

struct Lengths : Downloading, testing::WithParamInterface<Downloader> {
  void SetUp() override { start(GetParam()); }
};

TEST_P(Lengths, ABodyThatRunsUntilTheCloseIsTakenOnceItIsConfirmed) {
  serve(path, until_close(model.substr(0, 70'000)), until_close(model));

  EXPECT_TRUE(delivered(download(path), model));
}

TEST_P(Lengths, ABodyThatIsAlwaysShorterThanItsLengthIsNotTheFile) {
  origin.on(path, until_close(model, {{"Content-Length", std::to_string(model.size() + 1)}}));

  EXPECT_TRUE(failed_visibly(download(path)));
  EXPECT_EQ(files_in(mirror.data_dir() / "blobs"), 0);
}

TEST_P(Lengths, ALengthThatIsTooShortFailsAHashAndSpoilsNoOtherAnswer) {
  const std::string body = model.substr(0, 3000) + "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx";
  origin.on(path,
            reply(200, body, {{"Content-Length", "3000"}, {"Repr-Digest", repr_digest(body)}}));
  origin.on("/next.bin", file(other_model));

  EXPECT_TRUE(failed_visibly(download(path)));
  EXPECT_TRUE(delivered(download("/next.bin"), other_model));
}

TEST_P(Lengths, FramingThatCanBeReadInTwoWaysNeverGivesOtherBytes) {
  const std::string body = model.substr(0, 5000);
  const std::string chunks = chunk(body) + chunk("");
  int count = 0;
  for (const std::string& rest : {
           "Content-Length: 5000\r\nContent-Length: 4000\r\n\r\n" + body,
           "Content-Length: -1\r\n\r\n" + body,
           "Content-Length: 4000x\r\n\r\n" + body,
           "Content-Length: 99999999999999999999\r\n\r\n" + body,
           "Content-Length: 9223372036854775807\r\n\r\n" + body,
           "Content-Length: 10\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks,
           "Transfer-Encoding: gzip, chunked\r\n\r\n" + chunks,
           "Transfer-Encoding : chunked\r\n\r\n" + chunks,
           "Note: a\r\n Transfer-Encoding: chunked\r\n\r\n" + body.substr(0, 4000),
           "Transfer-Encoding: chunked\r\n\r\n" + chunk(body.substr(0, 4000)) + "zz\r\n",
       }) {
    const std::string target = "/" + std::to_string(++count) + ".bin";
    serve(target, raw_answer("HTTP/1.1 200 OK\r\n" + rest), file(body));
    EXPECT_TRUE(right_or_failed(download(target), body)) << rest.substr(0, rest.find("\r\n\r\n"));
  }
}

TEST_P(Lengths, ASuccessWithoutAFileIsNotAnEmptyOne) {
  for (const int status : {202, 204, 205, 300, 302}) {
    origin.on(path, reply(status));
    EXPECT_TRUE(has_status(download(path), 502)) << status;
  }
}

TEST_P(Lengths, NoBytesOfALongerFileAreNotAnEmptyOne) {
  origin.on(path, reply(200, "", {{"Content-Range", "bytes 0-999/1000"}}));

  EXPECT_TRUE(has_status(download(path), 502));
}

TEST_P(Lengths, AModelThatIsShorterThanItsHeaderSaysIsNotTheFile) {
  std::string header = R"({"w":{"dtype":"U8","shape":[9000000],"data_offsets":[0,9000000]}})";
  header.resize(120, ' ');
  origin.on("/a.safetensors",
            file(std::string("\x78\0\0\0\0\0\0\0", 8) + header + weights(2 * mib)));

  EXPECT_TRUE(failed_visibly(download("/a.safetensors")));
}

INSTANTIATE_TEST_SUITE_P(Upstream, Lengths, every_downloader(),
                         [](const auto& test) { return name_of(test.param); });

using MappedSize = Scenario;

TEST_F(MappedSize, TheMapsSizeDoesNotCutALongerFileShort) {
  origin.on(path, [content = model](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}, {"ETag", "\"1\""}})
        .send(chunk(content.substr(0, 65536)));
    std::this_thread::sleep_for(300ms);
    exchange.send(chunk(content.substr(65536)) + chunk(""));
  });
  mirror.start_with(map_with_mapping(url, {{"size", 65536}}), {"--retry-window", "1s"});

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
}

using Compression = Scenario;

TEST_F(Compression, WhatTheFirstClientAcceptsDoesNotDecideWhatOthersGet) {
  origin.on(path, [plain = file(model)](Exchange& exchange) {
    if (!contains(exchange.request().headers["Accept-Encoding"], "gzip")) {
      plain(exchange);
      return;
    }
    exchange.reply(200, "squeezed", {{"Content-Encoding", "gzip"}, {"Vary", "Accept-Encoding"}});
  });
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url, {{"Accept-Encoding", "gzip, br"}}), model));
  const Reply second = mirror.get(url);
  EXPECT_TRUE(delivered(second, model));
  EXPECT_FALSE(second.headers.has("Content-Encoding"));
}

TEST_F(Compression, AnEncodedStartIsNotJoinedToAPlainRest) {
  const std::string encoded = model.substr(0, 400'000) + other_model.substr(400'000);
  const Headers etag = {{"ETag", "\"1\""}};
  origin.on(path,
            in_turn({cut_short(encoded, 300'000, {{"ETag", "\"1\""}, {"Content-Encoding", "gzip"}}),
                     file(model, {.headers = etag})}));
  mirror.start();

  for (int attempt = 0; attempt < 2; ++attempt) {
    const Reply answer = mirror.get(url);
    if (attempt == 0 && failed_visibly(answer)) continue;
    EXPECT_TRUE(delivered(answer, model));
    EXPECT_FALSE(answer.headers.has("Content-Encoding"));
  }
}

TEST_F(Compression, EveryCodingThatWasAppliedIsNamed) {
  origin.on(path, reply(200, model, {{"Content-Encoding", "gzip"}, {"Content-Encoding", "br"}}));
  mirror.start();

  const std::string codings = mirror.get(url).headers["Content-Encoding"];
  EXPECT_TRUE(contains(codings, "gzip") && contains(codings, "br")) << codings;
}

TEST_F(Compression, DoesNotHideAPage) {
  mirror.start();
  const std::string page = mirror.job("echo '<html><p>Sign in' | gzip").out;

  origin.on(path, reply(200, page, {{"Content-Encoding", "gzip"}}));
  EXPECT_TRUE(has_status(mirror.get(url), 502));
  origin.on(path, reply(200, model, {{"Content-Encoding", "br"}, {"Content-Type", "text/html"}}));
  EXPECT_TRUE(has_status(mirror.get(url), 502));

  const std::string labels = mirror.job("seq 10000 | gzip").out;
  origin.on(path,
            reply(200, labels, {{"Content-Encoding", "gzip"}, {"Content-Type", "text/html"}}));
  EXPECT_TRUE(delivered(mirror.get(url), labels));
}

TEST_F(Compression, ACodingThatIsNoneMakesNoPageOfAFile) {
  origin.on(path,
            reply(200, model, {{"Content-Encoding", "UTF-8"}, {"Content-Type", "text/html"}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Compression, EncodedBytesDoNotPassForAPinnedFile) {
  origin.on(path, file(other_model, {.headers = {{"Content-Encoding", "gzip"}}}));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));

  EXPECT_TRUE(has_status(mirror.get(url), 502));
}

std::vector<Headers::Field> announcements_of(std::string_view content) {
  const auto digest = [&](Algorithm algorithm) {
    Hasher hasher(algorithm);
    hasher.update(content);
    return hasher.digest();
  };
  const std::string sha256 = to_base64(digest(Algorithm::sha256));
  const std::string md5 = to_base64(digest(Algorithm::md5));
  return {{"Repr-Digest", "sha-256=:" + sha256 + ":"},
          {"Repr-Digest", "sha-512=:" + to_base64(digest(Algorithm::sha512)) + ":"},
          {"Content-Digest", "sha-256=:" + sha256 + ":"},
          {"Digest", "SHA-256=" + sha256},
          {"Content-MD5", md5},
          {"x-goog-hash", "crc32c=AAAAAA==, md5=" + md5},
          {"x-amz-checksum-sha256", sha256},
          {"X-Checksum-Sha256", sha256_hex(content)},
          {"X-Checksum-Sha512", to_hex(digest(Algorithm::sha512))},
          {"X-Checksum-Sha1", to_hex(digest(Algorithm::sha1))},
          {"X-Checksum-Md5", to_hex(digest(Algorithm::md5))},
          {"X-Linked-ETag", '"' + sha256_hex(content) + '"'}};
}

struct AnnouncedHashes : Downloading, testing::WithParamInterface<Downloader> {};

TEST_P(AnnouncedHashes, AreEnforcedInEveryUsualField) {
  start(GetParam());

  for (unsigned at = 0; at < announcements_of("").size(); ++at) {
    const std::string content = weights(20 * kib, at);
    const Headers::Field field = announcements_of(content)[at];
    const std::string target = "/" + std::to_string(at) + ".bin";
    origin.on(target, file(weights(20 * kib, 99), {.headers = {field}}));
    EXPECT_TRUE(failed_visibly(download(target))) << field.name;
    origin.on(target, file(content, {.headers = {field}}));
    EXPECT_TRUE(delivered(download(target), content)) << field.name;
  }
}

TEST_P(AnnouncedHashes, OfAnyKindAreEnforcedWhenOnlyTheResumingAnswerHasOne) {
  start(GetParam());
  std::string damaged = model;
  damaged[1000] ^= 1;
  const Headers::Field etag = {"ETag", "\"1\""};

  for (const char* name : {"Repr-Digest", "x-goog-hash"}) {
    const auto fields = announcements_of(model);
    const Headers::Field hash = *std::ranges::find(fields, name, &Headers::Field::name);
    const std::string target = std::string("/") + name;
    serve(target, cut_short(damaged, 300'000, {etag}), file(model, {.headers = {etag, hash}}));
    EXPECT_TRUE(right_or_failed(download(target), model)) << name;
    EXPECT_TRUE(delivered(download(target), model)) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Upstream, AnnouncedHashes, every_downloader(),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace mm::test
