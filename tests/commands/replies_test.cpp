#include <fmt/format.h>
#include <filesystem>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class RecordedReplies : public Commands {
 protected:
  static Script as_json(const std::string& text) {
    return reply(200, text, {{"Content-Type", "application/json"}});
  }

  [[nodiscard]] Outcome record(const std::string& script) const {
    return run_job({"--lock", "lock.json", "--retry-window", "1ms"}, script);
  }
  [[nodiscard]] Outcome replay(const std::string& script,
                               const std::string& map = "lock.json") const {
    return run_job({"--map", map, "--strict", "--offline"}, script);
  }

  // Records the job, and expects the same output from a bundle on a machine with no network.
  void expect_replay(const std::string& script, const std::string& output) {
    const Outcome recorded = record(script);
    ASSERT_TRUE(exited(recorded, 0));
    EXPECT_TRUE(recorded.out == output) << recorded.out.substr(0, 200);
    const std::string lock = read("lock.json");
    ASSERT_TRUE(exited(record(script), 0));
    EXPECT_EQ(read("lock.json"), lock);
    ASSERT_TRUE(exited(cli({"bundle", "export", "all.tar", "--map", "lock.json"}), 0));
    data_dir = "island";
    const std::size_t asked = origin.requests().size();
    ASSERT_TRUE(exited(cli({"bundle", "import", "all.tar", "--map", "new.json"}), 0));
    const Outcome replayed = replay(script, "new.json");
    EXPECT_TRUE(exited(replayed, 0));
    EXPECT_TRUE(replayed.out == output) << replayed.out.substr(0, 200);
    EXPECT_EQ(origin.requests().size(), asked);
  }

  [[nodiscard]] std::size_t bodies() const {
    const std::filesystem::directory_iterator files(mirror.scratch().path() / "lock.json.replies");
    return std::ranges::count_if(
        files, [](const auto& each) { return each.path().filename() != ".gitattributes"; });
  }

  const std::string api = "https://zoo.test/api/latest";
  const std::string ask_api = "curl -fsS " + api;
  const std::string large = Json({{"names", std::string(5000, 'x')}}).dump();
};

TEST_F(RecordedReplies, KeepTheirStatusRedirectAndVariant) {
  origin.on("/10.5281/zoo.42", redirect("/records/42"));
  origin.on("/records/42", reply(200, "<html>42</html>", {{"Content-Type", "text/html"}}));
  origin.on("/simple/tiny/",
            [](Exchange& exchange) { exchange.reply(200, exchange.request().headers["Accept"]); });
  origin.on("/api/latest", as_json(large));

  expect_replay(R"(curl -fsSL -w ' %{url_effective} ' https://zoo.test/10.5281/zoo.42
      curl -fsS -H 'Accept: a/b' https://zoo.test/simple/tiny/ -: -H 'Accept: c/d' https://zoo.test/simple/tiny/
      curl -sS -o got -w ' %{http_code} ' https://zoo.test/optional.json; )" +
                    ask_api,
                "<html>42</html> https://zoo.test/records/42 a/bc/d 404 " + large);
  EXPECT_FALSE(contains(read("lock.json"), "xxxx"));
  EXPECT_EQ(bodies(), 1U);
}

TEST_F(RecordedReplies, AreMappingsOfAServerThatImportsThem) {
  origin.on("/api/latest", as_json(large));
  ASSERT_TRUE(exited(record(ask_api), 0));
  ASSERT_TRUE(exited(cli({"bundle", "export", "all.tar", "--map", "lock.json"}), 0));
  mirror.start();
  ASSERT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 0));
  origin.on("/api/latest", as_json("[2]"));
  mirror.restart();
  EXPECT_TRUE(delivered(mirror.get(api), large));

  const Json mapping = mirror.list("/mappings").at(0);
  EXPECT_EQ(mapping["reply"]["name"], "GET " + api);
  EXPECT_EQ(mapping["state"], "stored");
  EXPECT_TRUE(exited(cli({"drift"}), 1, "changed"));
  ASSERT_TRUE(exited(cli({"accept", mapping["url"]}), 0));
  origin.go_down();
  EXPECT_TRUE(delivered(mirror.get(api), "[2]"));

  ASSERT_TRUE(exited(cli({"bundle", "export", "new.tar"}), 0));
  mirror.stop();
  data_dir = "island";
  ASSERT_TRUE(exited(cli({"bundle", "import", "new.tar", "--map", "new.json"}), 0));
  EXPECT_EQ(replay(ask_api, "new.json").out, "[2]");
}

TEST_F(RecordedReplies, OfAServersMapAreListedAndChecked) {
  origin.on("/api/latest", as_json("[2]"));
  mirror.start_with({{"version", 2}, {"replies", {{"GET " + api, {{"text", "[1]"}}}}}});
  EXPECT_EQ(mirror.list("/mappings").at(0)["state"], "stored");
  EXPECT_TRUE(exited(cli({"drift"}), 1, "changed"));
  EXPECT_TRUE(exited(cli({"bundle", "export", "all.tar"}), 0, "1 mappings"));
}

TEST_F(RecordedReplies, OfAnIndexTakeTheirPackagesWithThem) {
  const auto publish = [&](const std::string& wheel) {
    origin.on("/simple/tiny/", reply(200, fmt::format(R"(<a href="/{}#sha256=0">tiny</a>)", wheel),
                                     {{"Content-Type", "text/html"}}));
    origin.on("/" + wheel, file(wheel));
    return "curl -fsS https://zoo.test/simple/tiny/ https://zoo.test/other.whl https://zoo.test/" +
           wheel;
  };
  origin.on("/other.whl", file("other"));
  ASSERT_TRUE(exited(record(publish("tiny-1.whl")), 0));
  const std::string job = publish("tiny-2.whl");
  ASSERT_TRUE(exited(cli({"accept", "https://zoo.test/simple/tiny/", "--map", "lock.json"}), 0));
  ASSERT_TRUE(exited(record(job), 0));
  EXPECT_FALSE(contains(read("lock.json"), "tiny-1"));
  EXPECT_EQ(mappings_in("lock.json").size(), 2U);

  ASSERT_TRUE(exited(cli({"rm", "https://zoo.test/simple/tiny/", "--map", "lock.json"}), 0));
  EXPECT_EQ(mappings_in("lock.json").size(), 1U);
}

TEST_F(RecordedReplies, AndPinsKeepTheNameOfADownload) {
  origin.on(
      "/download",
      file(model, {.headers = {{"Content-Disposition", "attachment; filename=net.weights"}}}));
  expect_replay(
      "rm -f net.weights; curl -fsS -OJ -w '%{filename_effective}' https://zoo.test/download",
      "net.weights");
}

TEST_F(RecordedReplies, AndPinsAreCheckedWithTheAcceptOfTheirJob) {
  origin.on("/asset", [model = model](Exchange& exchange) {
    const bool wants_file = exchange.request().headers["Accept"] == "application/octet-stream";
    exchange.reply(
        200, wants_file ? model : "{}",
        {{"Content-Type", wants_file ? "application/octet-stream" : "application/json"}});
  });
  ASSERT_TRUE(exited(
      record("curl -fsS -o got -H 'Accept: application/octet-stream' https://zoo.test/asset"), 0));
  EXPECT_TRUE(exited(cli({"drift", "--map", "lock.json"}), 0, "unchanged"));
}

TEST_F(RecordedReplies, HoldAQueryByItsBody) {
  origin.on("/graphql", echo());
  const std::string post =
      "curl -fsS https://zoo.test/graphql -H 'Content-Type: application/json' -d ";
  expect_replay(post + R"('{"query":"{a}"}'; )" + post + R"('{"query":"{b}"}')",
                R"({"query":"{a}"}{"query":"{b}"})");

  EXPECT_EQ(replay(post + R"('{ "query": "{b}" }')").out, R"({"query":"{b}"})");
  EXPECT_TRUE(exited(replay(post + R"('{"query":"{c}"}' || true)"), 1));
  EXPECT_TRUE(exited(record(post + R"('{"query":"mutation {a}"}')"), 1, "may change something"));
}

TEST_F(RecordedReplies, TellAFileFromItsDescription) {
  origin.on("/api/asset", [file = file(model)](Exchange& exchange) {
    (exchange.request().headers["Accept"] == "application/octet-stream" ? file
                                                                        : as_json("{}"))(exchange);
  });
  const std::string ask = "curl -fsS https://zoo.test/api/asset";
  expect_replay(ask + "; " + ask + " -H 'Accept: application/octet-stream' | sha256sum",
                "{}" + hash + "  -\n");

  data_dir = "fresh";
  EXPECT_TRUE(exited(cli({"sync", "--map", "lock.json"}), 0, "1 fetched"));
}

TEST_F(RecordedReplies, HoldAStableLinkAndRenewTheSignedOne) {
  const auto sign = [&](const std::string& signature) {
    origin.on("/api/latest",
              as_json(R"({"url": "https://cdn.test/w?a=1\u0026sig=)" + signature + "\"}"));
    origin.on("/w", [signature, file = file(model)](Exchange& exchange) {
      (exchange.request().target.ends_with("a=1&sig=" + signature) ? file : reply(403))(exchange);
    });
  };
  const std::string job = "curl -fsS $(" + ask_api + R"( | cut -d '"' -f 4) | sha256sum)";
  sign("s3cr3t-1");
  expect_replay(job, hash + "  -\n");
  EXPECT_FALSE(contains(read("lock.json") + read("all.tar"), "s3cr3t"));

  sign("s3cr3t-2");
  data_dir = "fresh";
  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict"}, job), 0, hash));
  data_dir = "synced";
  EXPECT_TRUE(exited(cli({"sync", "--map", "lock.json"}), 0));
  EXPECT_TRUE(exited(replay(job), 0, hash));
  EXPECT_TRUE(exited(cli({"drift", "--map", "lock.json"}), 0));
  ASSERT_TRUE(exited(cli({"rm", api, "--map", "lock.json"}), 0));
  EXPECT_EQ(mappings_in("lock.json"), Json::object());
}

TEST_F(RecordedReplies, NeverHoldASecretOrAPrivateBody) {
  origin.on("/api/latest", guarded("Bearer s3cr3t-token", as_json(R"({"plan": "hidden"})")));
  const std::string job = ask_api + " -H 'Authorization: Bearer s3cr3t-token'";
  ASSERT_TRUE(exited(record(job), 0, "hidden"));
  EXPECT_TRUE(exited(replay(job), 0, "hidden"));
  EXPECT_FALSE(contains(replay(ask_api).out, "hidden"));

  origin.on("/api/login", as_json(R"({"access_token": "s3cr3t-grant"})"));
  origin.on("/api/me", [](Exchange& exchange) {
    exchange.reply(200, "for " + exchange.request().headers["X-Key"]);
  });
  const Outcome gaps =
      record("curl -fsS https://zoo.test/api/login -: -H 'X-Key: s3cr3t' https://zoo.test/api/me");
  EXPECT_TRUE(
      exited(gaps, 1, "/api/login: it is not locked: the request or its reply holds a secret"));
  EXPECT_TRUE(contains(gaps.err, "/api/me: it is not locked: its reply is another without X-Key"));
  EXPECT_FALSE(contains(read("lock.json"), "s3cr3t") || contains(read("lock.json"), "hidden"));
}

TEST_F(RecordedReplies, DoNotTakeALoginForAGuestsCookie) {
  origin.on("/api/door", reply(200, "", {{"Set-Cookie", "id=1; Path=/"}}));
  origin.on("/api/login", reply(200));
  origin.on("/api/me", [](Exchange& exchange) {
    exchange.reply(200, "for " + exchange.request().headers["Cookie"]);
  });
  const std::string door = "rm -f jar; curl -fsS -c jar https://zoo.test/api/door; ";
  const std::string me = "curl -fsS -b jar https://zoo.test/api/me";
  ASSERT_TRUE(exited(record(door), 0));
  EXPECT_TRUE(exited(record(door + "curl -fsS -b jar -u a:b https://zoo.test/api/login; " + me), 1,
                     "may be private"));
  EXPECT_FALSE(contains(read("lock.json"), "id=1"));
  EXPECT_TRUE(exited(record(door + me), 0, "for id=1"));
}

TEST_F(RecordedReplies, LetAWriteToALinkAndAGetWithABodyThroughAsGaps) {
  origin.on("/api/latest",
            reply(200, "https://cdn.test/up?sig=s3cr3t-1,2", {{"Content-Type", "text/csv"}}));
  origin.on("/up?sig=s3cr3t-1", echo());
  origin.on("/api/search", echo());
  const Outcome job = record("row=$(" + ask_api + R"(); curl -fsS -X PUT -d "${row#*,}" "${row%,*}"
      curl -fsS -X GET -d words https://zoo.test/api/search)");
  EXPECT_EQ(job.out, "2words");
  EXPECT_TRUE(exited(job, 1, "writes to a signed link"));
  EXPECT_TRUE(contains(job.err, "GET with a body"));
}

TEST_F(RecordedReplies, DoNotPinOneOfTwoFilesAtAUrl) {
  origin.on("/w.bin", [](Exchange& exchange) {
    exchange.reply(200, exchange.request().headers["User-Agent"], {{"Vary", "User-Agent"}});
  });
  const Outcome job =
      record("curl -fsS -A a http://zoo.test/w.bin; curl -fsS -A b http://zoo.test/w.bin");
  EXPECT_EQ(job.out, "ab");
  EXPECT_TRUE(exited(job, 1, "several files"));
  EXPECT_EQ(mappings_in("lock.json"), Json::object());
}

TEST_F(RecordedReplies, LeaveNoGapUnlessTheMapPassesIt) {
  origin.on("/api/runs", echo());
  origin.on("/api/latest", in_turn({reply(503), as_json("1")}));
  const std::string job = ask_api + " || " + ask_api + "; curl -fsS -d x https://zoo.test/api/runs";
  const Outcome first = record(job);
  EXPECT_TRUE(exited(first, 1, R"({"match": "https://zoo.test/api/runs", "action": "pass"})"));
  EXPECT_FALSE(contains(first.err, "latest"));

  write("lock.json", map_with_rules({rule("https://zoo.test/api/runs", "record")}).dump());
  ASSERT_TRUE(exited(record(job), 0));
  EXPECT_EQ(replay(job).out, "1x");
}

TEST_F(RecordedReplies, DriftAreAcceptedAndRemoved) {
  origin.on("/api/latest", as_json(large));
  ASSERT_TRUE(exited(record(ask_api), 0));
  EXPECT_TRUE(exited(cli({"drift", "--map", "lock.json"}), 0, "unchanged"));

  origin.on("/api/latest", as_json(large + " "));
  EXPECT_TRUE(run_job({"--map", "lock.json"}, ask_api).out == large);
  EXPECT_TRUE(exited(cli({"drift", api, "--map", "lock.json"}), 1, "its reply had"));
  ASSERT_TRUE(exited(cli({"accept", api, "--map", "lock.json"}), 0));
  EXPECT_TRUE(replay(ask_api).out == large + " ");
  EXPECT_EQ(bodies(), 1U);

  ASSERT_TRUE(exited(cli({"rm", api, "--map", "lock.json"}), 0));
  EXPECT_FALSE(contains(read("lock.json"), api));
  EXPECT_EQ(bodies(), 0U);
}

TEST_F(RecordedReplies, FailTheJobIfTheirBodyHasChanged) {
  origin.on("/api/latest", as_json(large));
  ASSERT_TRUE(exited(record(ask_api), 0));
  write("lock.json.replies/" + sha256_hex(large), large + "\r\n");

  const Outcome job = replay(ask_api + " || true");
  EXPECT_TRUE(exited(job, 1, "does not have the hash"));
  EXPECT_EQ(job.out, "");
}

TEST_F(RecordedReplies, HoldADriveDownloadWhateverItsTicket) {
  const std::string job =
      "curl -fsS -o got 'http://drive.usercontent.google.com/download?id=a&confirm=t&uuid=";
  origin.on("/download", file(model));
  ASSERT_TRUE(exited(record(job + "11111111-2222-3333'"), 0));
  origin.on("/download", file(other_model));

  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict"}, job + "44444444-5555-6666'"), 0));
  EXPECT_TRUE(read("got") == model);
}

}  // namespace
}  // namespace mm::test
