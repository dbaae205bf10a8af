#include "common/encoding.h"
#include "tests/faults/faults.h"

namespace mm::test {
namespace {

using Access = Stocked;

constexpr const char* client_token = "the-client-token-0123";

Headers proxy_login(const std::string& login) {
  return {{"Proxy-Authorization", "Basic " + to_base64(login)}};
}

Reply connect_to(const Server& mirror, const std::string& authority, Headers headers = {}) {
  return mirror.connect().ask({"CONNECT", authority, std::move(headers)});
}

TEST_F(Access, AClientOutsideTheListGetsNothingByAnyEntryPoint) {
  mirror.start_with(map_with_mapping(url_of(0), {{"path", "a.bin"}}));
  store({0});
  mirror.restart({"--allow-client", "127.0.0.2/32"});

  for (const std::string& target :
       {url_of(0), "/http/zoo.test" + path_of(0), "/sha256/" + sha256_hex(content_of(0)),
        std::string("/files/a.bin"), std::string("/env.sh")}) {
    EXPECT_TRUE(has_status(mirror.get(target, {{"X-Forwarded-For", "127.0.0.2"}}), 403)) << target;
  }
  EXPECT_EQ(connect_to(mirror, "zoo.test:443").status, 403);
  EXPECT_TRUE(has_status(mirror.get("/healthz"), 200));
}

TEST_F(Access, ATokenMustBeRightInFull) {
  const std::string token = client_token;
  mirror.start({"--client-token", token});

  for (const std::string& guess :
       {std::string(), token.substr(0, 8), token + "x", std::string(Server::admin_token)}) {
    EXPECT_TRUE(has_status(mirror.get(url_of(0), proxy_login("job:" + guess)), 407));
    EXPECT_EQ(connect_to(mirror, "zoo.test:443", proxy_login("job:" + guess)).status, 407);
    EXPECT_TRUE(has_status(mirror.get("/t/" + guess + "/http/zoo.test" + path_of(0)), 403));
    EXPECT_TRUE(has_status(mirror.get("/t/" + guess + "/env.sh"), 403));
  }
  EXPECT_TRUE(
      has_status(mirror.get("/api/v1/events", {{"Authorization", "Bearer " + token}}), 401));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Access, TheUpkeepRoutesNeedTheAdminToken) {
  mirror.start();

  for (const char* route : {"/api/v1/verify", "/api/v1/gc", "/api/v1/ca/rotate"}) {
    EXPECT_TRUE(has_status(mirror.ask({"POST", route}), 401)) << route;
  }
  EXPECT_TRUE(has_status(mirror.get("/api/v1/backup"), 401));
}

// Every name leads to the test's own origin, so these ask only how the mirror judges an address.
TEST_F(Access, ANameThatResolvesToLoopbackIsRefusedEverywhere) {
  mirror.allow_flags.clear();
  mirror.start_with(map_with_mapping(url, {{"sources", {url_of(0)}}}));

  EXPECT_TRUE(has_status(mirror.get(url), 403));
  EXPECT_TRUE(has_status(mirror.get("http://other.test/passed"), 403));
  EXPECT_TRUE(has_status(mirror.head("/http/other.test/a.bin"), 403));
  EXPECT_EQ(connect_to(mirror, "other.test:443").status, 403);
  EXPECT_TRUE(has_status(mirror.admin("POST", "/mappings?wait=true", {{"url", url_of(1)}}), 422));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Access, EveryHopOfARedirectIsChecked) {
  mirror.start();

  for (const char* host : {"127.0.0.2", "127.2", "0x7f000002", "[::ffff:127.0.0.2]", "[::1]"}) {
    origin.on(path, redirect("http://" + std::string(host) + path_of(0)));
    EXPECT_TRUE(has_status(mirror.get(url), 403)) << host;
  }
  EXPECT_TRUE(origin.requests(path_of(0)).empty());
}

TEST_F(Access, ALoopThroughItselfIsRefused) {
  mirror.start();
  const std::string port = std::to_string(mirror.port());
  mirror.stop();
  mirror.connect_flags = {"--connect-to", "::127.0.0.1:" + port};
  mirror.start({"--listen", "127.0.0.1:" + port});

  for (const Reply& looped : {mirror.get(url), mirror.get("http://other.test/passed"),
                              connect_to(mirror, "other.test:443")}) {
    EXPECT_EQ(looped.reason, "Proxy loop detected") << looped;
  }
  mirror.restart({"--listen", "127.0.0.1:" + port, "--upstream-proxy", "http://127.0.0.1:" + port,
                  "--retry-window", "100ms"});
  for (const Reply& looped : {mirror.get(url), mirror.get("http://other.test/passed"),
                              connect_to(mirror, "other.test:443")}) {
    EXPECT_EQ(looped.status, 502) << looped;
  }
}

using Leaks = Stocked;

TEST_F(Leaks, NoSecretReachesALogAnEventOrAnError) {
  const std::string token = client_token;
  origin.on(path, redirect("http://cdn.test/blob?Expires=1&anything=s3cr3t"));
  origin.on("/blob", reply(500));
  origin.on("/login.bin", redirect("http://user:s3cr3t@cdn.test/blob"));
  mirror.start({"--client-token", token, "--retry-window", "100ms"});

  std::string seen;
  for (const std::string& target :
       {"/http/zoo.test" + path, "/http/zoo.test" + path + "?X-Amz-Signature=s3cr3t",
        std::string("/http/zoo.test/login.bin"), std::string("/http/user:s3cr3t@zoo.test/a.bin"),
        std::string("/https://s3cr3t@zoo.test/a.bin"), std::string("/http/bad^host/a?token=s3cr3t"),
        "//t/" + token + "/http/zoo.test/a.bin", std::string("/http/zoo.test/a?v=1;token=s3cr3t"),
        std::string("/http/zoo.test/a?to=http%3A%2F%2Fb%2Fc%3Fsig%3Ds3cr3t"),
        std::string("/nowhere?token=s3cr3t"), std::string("/files/none?token=s3cr3t")}) {
    for (const std::string& prefix : {"/t/" + token, std::string()}) {
      const Reply failure = mirror.get(prefix + target, {{"Authorization", "Bearer s3cr3t"}});
      EXPECT_TRUE(failed_visibly(failure));
      seen += failure.headers.str() + failure.body;
    }
  }
  seen += mirror.get("http://user:s3cr3t@zoo.test/a.bin", proxy_login("job:" + token)).body;
  seen += mirror.get(url, proxy_login(token + ":")).body;
  seen += mirror.get("http://alias.test/t/" + token + "/hf/a", proxy_login("job:" + token)).body;
  seen += mirror.list("/events").dump() + mirror.list("/unmapped").dump();
  mirror.stop();
  seen +=
      mirror.access_log() + mirror.messages() + contents_of(mirror.data_dir() / "catalog.sqlite");

  for (const char* secret : {"s3cr3t", client_token, Server::admin_token}) {
    const std::size_t at = seen.find(secret);
    EXPECT_EQ(at, std::string::npos) << seen.substr(at - std::min<std::size_t>(at, 80), 160);
  }
}

TEST_F(Leaks, APrivateFileThatHasLostItsModeStaysPrivate) {
  origin.on(path, guarded("Bearer s3cr3t", file(model)));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url, {{"Authorization", "Bearer s3cr3t"}}), model));
  ASSERT_TRUE(mirror.stores(url));
  fs::permissions(mirror.blob_path(model), fs::perms::others_read, fs::perm_options::add);

  EXPECT_TRUE(has_status(mirror.get("/sha256/" + sha256_hex(model)), 404));
}

TEST_F(Leaks, ForeignTextAddsNoHeaderAndNoLogLine) {
  origin.on(path, [](Exchange& exchange) {
    exchange.raw(
        "HTTP/1.1 404 Gone\rForged: 1\x1b[2J\r\nWWW-Authenticate: a\rForged: 1\r\n"
        "Content-Length: 0\r\n\r\n");
  });
  origin.on("/named.bin", reply(200, "bytes", {{"Content-Disposition", "a\rForged: 1"}}));
  origin.on("/folded.bin", reply(200, "bytes", {{"Note", "a\r\n Forged: 1"}}));
  mirror.start();

  const std::vector<Reply> replies = {
      mirror.get(url),
      mirror.get("http://zoo.test/named.bin"),
      mirror.get("http://other.test" + path),
      mirror.get("http://other.test/folded.bin"),
      mirror.get("/files/a%0d%0aForged:%201"),
      mirror.get("/http/zoo.test/a%0d%0aForged:%201?b=%0aForged:%201"),
      mirror.get(url_of(0), proxy_login("job\r\nForged 1:none"))};
  for (const Reply& each : replies) {
    EXPECT_FALSE(contains(each.reason + each.headers.str(), "\rForged")) << each;
    EXPECT_FALSE(each.headers.has("Forged")) << each;
  }
  for (const Request& request : origin.requests()) EXPECT_FALSE(request.headers.has("Forged"));
  mirror.stop();
  const std::string log = mirror.access_log();
  EXPECT_EQ(std::ranges::count(log, '\n'), std::ssize(replies));
  EXPECT_EQ((log + mirror.messages()).find_first_of("\r\x1b"), std::string::npos);
}

TEST_F(Leaks, MirroredContentCannotRunAsAPageOfTheAdminsOrigin) {
  const std::string image = "<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>";
  origin.on("/a.svg", file(image, {.headers = {{"Content-Type", "image/svg+xml"}}}));
  origin.on("/page", reply(200, "<html><script>1</script>",
                           {{"Content-Type", "text/html"}, {"Set-Cookie", "a=b"}}));
  Json map = map_with_rules({rule("http://other.test/**", "pass")});
  map["mappings"]["http://zoo.test/a.svg"] = {{"path", "a.svg"}};
  mirror.start_with(map);

  for (const std::string& target :
       Words{"/http/zoo.test/a.svg", "/files/a.svg", "/sha256/" + sha256_hex(image),
             "/http/zoo.test/page", "/http/other.test/page", mirror.url() + "/files/a.svg"}) {
    const Reply answer = mirror.get(target);
    EXPECT_TRUE(has_status(answer, 200)) << target;
    EXPECT_TRUE(contains(answer.headers["Content-Security-Policy"], "sandbox")) << target;
    EXPECT_EQ(answer.headers["X-Content-Type-Options"], "nosniff") << target;
    EXPECT_FALSE(answer.headers.has("Set-Cookie")) << target;
  }
}

}  // namespace
}  // namespace mm::test
