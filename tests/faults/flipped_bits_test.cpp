#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/sqlite.h"
#include "tests/faults/faults.h"

namespace mm::test {
namespace {

// Through a page that is dirty already, a bit can be changed with no trace in the file's times.
// Once that page has left the cache, this is what a failing medium does.
class Medium {
 public:
  Medium(const fs::path& file, std::size_t offset)
      : file_(checked(::open(file.c_str(), O_RDWR | O_CLOEXEC), "open")),
        offset_(offset),
        page_(map()) {
    *static_cast<volatile char*>(page_) = *static_cast<char*>(page_);
  }

  // False where the cache is all there is, as on tmpfs.
  bool flip_and_drop_from_cache() {
    *static_cast<char*>(page_) ^= 1;
    ::munmap(page_, 1);
    ::fsync(file_.get());
    for (int attempt = 0; attempt < 1000 && is_cached(); ++attempt)
      ::posix_fadvise(file_.get(), static_cast<off_t>(offset_), 2 * mib, POSIX_FADV_DONTNEED);
    return !is_cached();
  }

 private:
  [[nodiscard]] void* map() const {
    return ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(),
                  static_cast<off_t>(offset_));
  }

  [[nodiscard]] bool is_cached() const {
    void* const page = map();
    unsigned char state = 0;
    ::mincore(page, 1, &state);
    ::munmap(page, 1);
    return (state & 1U) != 0;
  }

  Descriptor file_;
  std::size_t offset_;
  void* page_;
};

// Too large to be checked as it is opened. flip_a_bit() changes the byte at `middle`.
class FlippedBit : public Stocked {
 protected:
  void SetUp() override {
    Stocked::SetUp();
    origin.on(path, file(large));
  }

  void store_large(const Headers& headers = {}) {
    mirror.start({"--scrub-rate", "0", "--retry-window", "100ms"});
    ASSERT_TRUE(delivered(mirror.get(url, headers), large));
    ASSERT_TRUE(mirror.stores(url));
  }

  static Headers kibibyte_at(std::size_t offset) {
    return {{"Range", "bytes=" + std::to_string(offset) + "-" + std::to_string(offset + kib - 1)}};
  }

  [[nodiscard]] std::uint64_t bytes_read_by_mirror() const {
    std::ifstream counts("/proc/" + std::to_string(mirror.process_id()) + "/io");
    std::string name;
    std::uint64_t bytes = 0;
    counts >> name >> bytes;
    return bytes;
  }

  static constexpr std::size_t middle = 6 * mib;
  const std::string large = weights(2 * middle);
  const fs::path blob = mirror.blob_path(large);
};

TEST_F(FlippedBit, WhileStoppedIsMendedForTheRequestThatFindsIt) {
  store_large();
  store({0});
  mirror.stop();
  flip_a_bit(blob);
  flip_a_bit(blob_of(0));
  mirror.start({"--scrub-rate", "0"});

  EXPECT_TRUE(delivered(mirror.get(url), large));
  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
  EXPECT_TRUE(contents_of(blob) == large);
  EXPECT_EQ(mirror.list("/events", url).at(0).at("kind"), "damaged");
}

TEST_F(FlippedBit, InPlaceIsNotServedByRangeOrInATunnel) {
  store_large();
  ASSERT_TRUE(delivered(mirror.get(url), large));
  flip_a_bit(blob);
  EXPECT_TRUE(delivered(mirror.get(url, kibibyte_at(middle)), large.substr(middle, kib)));

  ASSERT_TRUE(delivered(mirror.get(secure_url), large));
  ASSERT_TRUE(mirror.stores(secure_url));
  flip_a_bit(blob);
  EXPECT_TRUE(delivered(mirror.get(secure_url), large));
}

TEST_F(FlippedBit, InAPrivateFileIsMendedWithTheClientsCredentials) {
  origin.on(path, guarded("Bearer mine", file(large)));
  const Headers owner = {{"Authorization", "Bearer mine"}};
  store_large(owner);
  flip_a_bit(blob);

  EXPECT_TRUE(delivered(mirror.get(url, owner), large));
}

TEST_F(FlippedBit, IsNeverMendedWithTheRestOfAnotherVersion) {
  store_large();
  flip_a_bit(blob);
  const std::string newer = weights(large.size(), 7);
  origin.on(path, file(newer));

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
  EXPECT_TRUE(delivered(mirror.get(url), newer));
}

TEST_F(FlippedBit, IsNotServedByHashOrByTheAdminApi) {
  store_large();
  flip_a_bit(blob);
  EXPECT_TRUE(right_or_failed(mirror.get("/sha256/" + sha256_hex(large)), large));

  ASSERT_TRUE(delivered(mirror.get(url), large));
  ASSERT_TRUE(mirror.stores(url));
  flip_a_bit(blob);
  EXPECT_TRUE(right_or_failed(mirror.admin("GET", "/blobs/" + sha256_hex(large)), large));
}

TEST_F(FlippedBit, IsNotInspected) {
  store_large();
  const fs::file_time_type modified = fs::last_write_time(blob);
  std::fstream(blob, std::ios::in | std::ios::out | std::ios::binary)
      .put(static_cast<char>(large[0] ^ 1));
  fs::last_write_time(blob, modified);

  EXPECT_TRUE(failed_visibly(mirror.admin("GET", "/blobs/" + sha256_hex(large) + "/inspect")));
}

TEST_F(FlippedBit, OnTheMediumIsNotServedWhateverBringsItsPageBack) {
  store_large();
  const std::vector<std::function<void()>> ways_back = {
      [] {},
      [&] {
        // The kernel reads ahead of a client that reads in order.
        const Descriptor file(checked(::open(blob.c_str(), O_RDONLY | O_CLOEXEC), "open"));
        ::posix_fadvise(file.get(), 0, middle, POSIX_FADV_DONTNEED);
        EXPECT_EQ(mirror.get(url, {{"Range", "bytes=0-" + std::to_string(middle - 1)}}).status,
                  206);
      }};
  for (const std::function<void()>& bring_back : ways_back) {
    Medium medium(blob, middle);
    ASSERT_TRUE(delivered(mirror.get(url), large));
    if (!medium.flip_and_drop_from_cache()) GTEST_SKIP() << "this file system keeps its pages";
    bring_back();

    EXPECT_TRUE(delivered(mirror.get(url, kibibyte_at(middle)), large.substr(middle, kib)));
  }
}

TEST_F(FlippedBit, IsLookedForOnlyNearARangeEvenInAFileWithANewDate) {
  store_large();
  mirror.stop();
  fs::last_write_time(blob, fs::file_time_type::clock::now() + 1s);
  mirror.start({"--scrub-rate", "0"});
  const std::uint64_t before = bytes_read_by_mirror();

  EXPECT_TRUE(delivered(mirror.get(url, kibibyte_at(middle)), large.substr(middle, kib)));
  EXPECT_LT(bytes_read_by_mirror() - before, large.size() / 4);
}

TEST_F(FlippedBit, InTheChecksumsCostsNoSoundFile) {
  store_large();
  mirror.stop();
  Database(mirror.data_dir() / "catalog.sqlite", Database::Access::write)
      .run("UPDATE blob_checksums SET checksums = '0000000000000000' || substr(checksums, 17)");
  mirror.start({"--offline"});

  EXPECT_TRUE(delivered(mirror.get(url), large));
}

TEST_F(FlippedBit, IsFoundInAFileThatHasNoChecksumsYet) {
  store_large();
  mirror.stop();
  Database(mirror.data_dir() / "catalog.sqlite", Database::Access::write)
      .run("DELETE FROM blob_checksums");
  flip_a_bit(blob);
  mirror.start({"--scrub-rate", "0"});

  EXPECT_TRUE(delivered(mirror.get(url, kibibyte_at(middle)), large.substr(middle, kib)));
}

TEST_F(FlippedBit, InAnUnfinishedFileIsNotResumed) {
  const Headers validator = {{"ETag", "\"1\""}};
  origin.on(path, in_turn({cut_short(model, 900'000, validator), reply(503)}));
  mirror.start({"--retry-window", "100ms"});
  ASSERT_TRUE(failed_visibly(mirror.get(url)));
  mirror.stop();
  ASSERT_EQ(files_in(mirror.data_dir() / "fills"), 1U);
  flip_a_bit(fs::directory_iterator(mirror.data_dir() / "fills")->path());
  origin.on(path, file(model, {.headers = validator}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

}  // namespace
}  // namespace mm::test
