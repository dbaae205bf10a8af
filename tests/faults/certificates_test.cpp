#include "tests/faults/faults.h"

namespace mm::test {
namespace {

class Certificates : public Stocked {
 protected:
  Outcome run_here(const Words& words) {
    return run({.words = words, .home = mirror.scratch().path()});
  }

  // Gives the path of the listener's certificate.
  std::string start_with_tls(Words flags = {}) {
    const Identity identity = Identity::make("IP:127.0.0.1");
    std::string certificate = mirror.scratch().write("tls.pem", identity.certificate_pem);
    flags.insert(flags.end(), {"--tls-cert", certificate, "--tls-key",
                               mirror.scratch().write("tls.key", identity.key_pem)});
    mirror.start(flags);
    return certificate;
  }
};

TEST_F(Certificates, TheListenerSpeaksTlsForMirrorUrlsAndAsAProxy) {
  const std::string certificate = start_with_tls();
  const std::string address = "https://127.0.0.1:" + std::to_string(mirror.port());

  const Outcome direct =
      run_here({"curl", "-fsS", "--cacert", certificate, address + "/http/zoo.test/0.bin"});
  EXPECT_TRUE(direct.out == content_of(0)) << direct;
  const Outcome proxied =
      run_here({"curl", "-fsS", "--proxy", address, "--proxy-cacert", certificate, "--cacert",
                mirror.data_dir() / "ca.pem", "https://zoo.test/1.bin"});
  EXPECT_TRUE(proxied.out == content_of(1)) << proxied;
  EXPECT_TRUE(contains(mirror.get("/healthz").body, "https://"));
  mirror.environment.push_back("SSL_CERT_FILE=" + certificate);
  const Outcome checked = command({"verify"});
  EXPECT_EQ(checked.exit_code, 0) << checked;
}

TEST_F(Certificates, AClientTooManyIsRefusedInTls) {
  const std::string certificate = start_with_tls({"--max-connections", "1"});
  const Connection first = mirror.connect();

  const Outcome refused = run_here({"curl", "-fsS", "--cacert", certificate,
                                    "https://127.0.0.1:" + std::to_string(mirror.port())});
  EXPECT_TRUE(contains(refused.err, "alert internal error"));
  EXPECT_TRUE(contains(mirror.messages(), "--max-connections"));
}

TEST_F(Certificates, AKeyThatIsNotTheCertificatesStopsTheStart) {
  const Outcome refused = command(
      {"serve", "--listen", "127.0.0.1:0", "--tls-cert",
       mirror.scratch().write("tls.pem", Identity::make("DNS:a.test").certificate_pem), "--tls-key",
       mirror.scratch().write("tls.key", Identity::make("DNS:a.test").key_pem)});

  EXPECT_NE(refused.exit_code, 0);
  EXPECT_TRUE(contains(refused.err, "--tls-key"));
}

TEST_F(Certificates, AnUpstreamCaWithoutACertificateStopsTheStart) {
  const std::string junk = mirror.scratch().write("junk.pem", "junk");
  for (const std::string& roots : {junk, junk + ".absent"}) {
    const Outcome refused =
        mirror.cli({"run", "--data-dir", mirror.data_dir(), "--upstream-ca", roots, "--", "true"});
    EXPECT_NE(refused.exit_code, 0);
    EXPECT_TRUE(contains(refused.err, roots));
  }
}

TEST_F(Certificates, TheCaLastsTenYears) {
  mirror.start();

  const std::string expiry = mirror.admin("GET", "/ca").json().at("expires_at");
  EXPECT_GT(expiry, iso_date(wall_time() + 3648 * 24h));
  EXPECT_FALSE(contains(mirror.messages(), "expires"));
}

TEST_F(Certificates, ACaThatWillSoonExpireIsWarnedOf) {
  const Identity ca = Identity::make("DNS:ca.test", 30);
  fs::create_directories(mirror.data_dir());
  mirror.scratch().write("data/ca.key", ca.key_pem + ca.certificate_pem);
  mirror.start();

  EXPECT_TRUE(eventually([&] { return contains(mirror.messages(), "modelmirror ca rotate"); }));
}

TEST_F(Certificates, RotationKeepsBothRootsAndSignsWithTheNewOne) {
  mirror.start();
  const std::string old_root = mirror.get("/ca.pem").body;

  const Outcome rotated = command({"ca", "rotate"});
  ASSERT_EQ(rotated.exit_code, 0) << rotated;
  const std::string roots = mirror.get("/ca.pem").body;
  ASSERT_TRUE(roots.size() > old_root.size() && roots.ends_with(old_root));
  EXPECT_TRUE(contains(mirror.get("/ca-bundle.pem").body, roots));
  Connection tunnel = mirror.tunnel("zoo.test:443");
  EXPECT_NO_THROW(
      tunnel.wire().start_tls("zoo.test", roots.substr(0, roots.size() - old_root.size())));
  EXPECT_TRUE(mirror.job("curl -fsS https://zoo.test/0.bin").out == content_of(0));

  mirror.restart();
  EXPECT_EQ(mirror.get("/ca.pem").body, roots);
  EXPECT_TRUE(delivered(mirror.get("https://zoo.test/1.bin"), content_of(1)));
}

TEST_F(Certificates, RotationWorksOnAStoppedMirrorAndSparesTheOperatorsOwnCa) {
  mirror.start();
  const std::string old_root = mirror.get("/ca.pem").body;
  mirror.stop();
  EXPECT_EQ(command({"ca", "rotate"}).exit_code, 0);
  EXPECT_NE(contents_of(mirror.data_dir() / "ca.pem"), old_root);

  const Identity own = Identity::make("DNS:ca.test");
  mirror.start({"--ca-cert", mirror.scratch().write("own.pem", own.certificate_pem), "--ca-key",
                mirror.scratch().write("own.key", own.key_pem)});
  EXPECT_TRUE(contains(command({"ca", "rotate"}).err, "--ca-cert"));
}

}  // namespace
}  // namespace mm::test
