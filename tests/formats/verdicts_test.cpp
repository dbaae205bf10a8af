#include <fmt/format.h>

#include "common/units.h"
#include "server/formats/names.h"
#include "tests/formats/samples.h"

namespace mm::formats {
namespace {

struct Whole {
  std::string folder;
  std::string name;
  std::string format;
  std::size_t recognised_from;  // Bytes.
  std::size_t filler = 0;       // Bytes at its end that mean nothing.
};

void PrintTo(const Whole& whole, std::ostream* stream) { *stream << whole.name; }

class CutAtEveryByte : public testing::TestWithParam<Whole> {};

TEST_P(CutAtEveryByte, IsNeverValidAndIsRefusedOnceRecognised) {
  const Whole& whole = GetParam();
  Folder folder(whole.folder);
  ASSERT_EQ(folder.inspect(whole.name).format, whole.format);
  ASSERT_THAT(folder.inspect(whole.name), IsValid());
  ASSERT_TRUE(name_claims_format(whole.name));

  std::string& content = folder.files[whole.name];
  for (content.resize(content.size() - whole.filler); !content.empty();) {
    content.pop_back();
    const Report report = folder.inspect(whole.name, {.digests = true});
    ASSERT_THAT(report, Not(IsValid())) << content.size();
    // Between two entries, a tar file looks like one whose writer left out the end marker.
    if (whole.format == "tar" && content.size() % 512 == 0) continue;
    if (content.size() < whole.recognised_from) continue;
    ASSERT_THAT(report, IsRefused()) << content.size();
  }
}

INSTANTIATE_TEST_SUITE_P(
    Formats, CutAtEveryByte,
    testing::Values(Whole{"onnx", "joined.onnx", "onnx", 2}, Whole{"onnx", "typed.onnx", "onnx", 2},
                    Whole{"onnx", "external.onnx", "onnx", 2},
                    Whole{"openvino", "loop.xml", "openvino-xml", 26},
                    Whole{"mindrecord", "set.mindrecord0", "mindrecord", 23},
                    Whole{"mindrecord", "set.mindrecord0.db", "mindrecord-db", 16},
                    Whole{"safetensors", "whole.safetensors", "safetensors", 9},
                    Whole{"safetensors", "m.safetensors.index.json", "safetensors-index", 13},
                    Whole{"gguf", "whole.gguf", "gguf", 4},
                    Whole{"other", "linear.tflite", "tflite", 8},
                    Whole{"other", "legacy.pt", "pytorch-legacy", 15},
                    Whole{"other", "modern.pt", "pytorch-zip", 4},
                    Whole{"other", "w.npy", "npy", 6}, Whole{"other", "packed.npz", "npz", 4},
                    Whole{"other", "empty.h5", "hdf5", 8}, Whole{"other", "plain.zip", "zip", 4},
                    Whole{"other", "labels.gz", "gzip", 3},
                    Whole{"other", "bundle.tar", "tar", 262, 10240 - 3072}));

TEST(Refusal, NeedsBothTheNameAndTheContent) {
  const std::string cut = sample("onnx/linear.onnx").substr(0, 50);
  EXPECT_THAT(inspect_alone(cut, "A.ONNX"), IsRefused());

  for (const Report& report :
       {inspect_alone(cut, "a.onnx.001"), inspect_alone("encrypted bytes", "a.onnx"),
        inspect_alone(sample("other/labels.gz").substr(0, 20), "a.onnx"),
        inspect_alone(sample("other/page.onnx"), "a.onnx"), inspect_alone("", "a.onnx"),
        inspect_alone(sample("other/pointer.onnx"), "a.onnx")}) {
    EXPECT_EQ(report.verdict(), Verdict::invalid);
    EXPECT_THAT(report, Not(IsRefused()));
  }
}

TEST(Refusal, SparesUnknownVersionsAndTypes) {
  EXPECT_THAT(inspect_alone(sample("onnx/novel.onnx"), "a.onnx"), IsUnchecked());
  EXPECT_THAT(inspect_alone(sample("onnx/future.onnx").substr(0, 50), "a.onnx"), IsUnchecked());
  const auto changed = [](const char* in, const char* name, const char* old, const char* now) {
    Folder folder(in);
    folder.replace(name, old, now);
    return folder.inspect(name);
  };
  EXPECT_THAT(changed("openvino", "loop.xml", "\"11\"", "\"12\""), IsUnchecked());
  EXPECT_THAT(changed("openvino", "loop.xml", "\"i64\"", "\"i128\""), IsUnchecked());
  EXPECT_THAT(changed("openvino", "loop.xml", "2025.1", "\x01"), IsUnchecked());
  EXPECT_THAT(changed("safetensors", "whole.safetensors", "BF16", "XF99"), IsUnchecked());
  EXPECT_THAT(changed("gguf", "whole.gguf", "GGUF\3", "GGUF\4"), IsUnchecked());
  EXPECT_THAT(changed("mindrecord", "set.mindrecord0", "3.0", "4.0"), IsUnchecked());
}

TEST(Refusal, SparesLookalikes) {
  EXPECT_THAT(inspect_alone(R"(<net version="1.9"><edge id="road")", "city.xml"), IsUnchecked());
  EXPECT_THAT(inspect_alone("\x08\x07\x12\x7F", "weights.bin"), IsUnchecked());
  // Cut with `split`, to be joined with `cat`.
  EXPECT_THAT(inspect_alone(sample("gguf/whole.gguf").substr(0, 900), "m-00001-of-00002.gguf"),
              IsUnchecked());
}

TEST(Companions, AreListedWithoutBeingOpened) {
  const Report report =
      inspect_alone(sample("safetensors/whole.safetensors"), "m-2-of-2.safetensors");

  EXPECT_THAT(report, IsUnchecked());
  EXPECT_THAT(report.companions, ElementsAre(Companion{"m-1-of-2.safetensors"},
                                             Companion{"m.safetensors.index.json", false}));
}

TEST(Names, ThatCouldLeaveTheFolderAreUnsafe) {
  for (const char* name :
       {"", ".", "..", "a/../../b", "/etc/passwd", "https://host/a", "C:/a", "..\\a", "a\nb"}) {
    EXPECT_EQ(safe_name(name), std::nullopt) << name;
  }
  EXPECT_EQ(safe_name("./a//onnx::w..bin"), "a/onnx::w..bin");
}

TEST(Names, StayOnePathWhenTheyBecomeAUrl) {
  const Url url = Url::parse("https://zoo.test/v1/my%20model.onnx?raw=true").value();

  EXPECT_EQ(file_name_of(url), "my model.onnx");
  EXPECT_EQ(url_beside(url, "%2e%2e/a?b#c").value().str(),
            "https://zoo.test/v1/%252e%252e/a%3Fb%23c?raw=true");
}

TEST(Names, HintAtCompanions) {
  EXPECT_THAT(companions_by_name("x.bin"), ElementsAre("x.xml", "x.onnx"));
  EXPECT_THAT(companions_by_name("x.onnx_data_1"), ElementsAre("x.onnx"));
  EXPECT_THAT(companions_by_name("x.mindrecord0.db"), ElementsAre("x.mindrecord0"));
  EXPECT_THAT(companions_by_name("x-00002-of-00002.gguf"), ElementsAre("x-00001-of-00002.gguf"));
  EXPECT_TRUE(may_belong_to_set("x.mindrecord07"));
  EXPECT_FALSE(may_belong_to_set("x.safetensors"));
}

// A start, followed by any amount of one byte.
class Padded : public ByteSource {
 public:
  Padded(std::string start, std::uint64_t padding, char byte = 0)
      : start_(std::move(start)), padding_(padding), byte_(byte) {}

  std::uint64_t size() const override { return start_.size() + padding_; }
  Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    bytes_read += into.size();
    std::ranges::fill(into, byte_);
    if (offset < start_.size()) start_.copy(into.data(), into.size(), offset);
    return {};
  }

  mutable std::uint64_t bytes_read = 0;

 private:
  std::string start_;
  std::uint64_t padding_;
  char byte_;
};

TEST(Limits, WeightsAreNotRead) {
  const std::string header =
      fmt::format(R"({{"w":{{"dtype":"U8","shape":[{0}],"data_offsets":[0,{0}]}}}})", 10 * gib);
  const Padded file(static_cast<char>(header.size()) + std::string(7, '\0') + header, 10 * gib);

  EXPECT_THAT(inspect(file, "big.safetensors").value(), IsValid());
  EXPECT_LT(file.bytes_read, mib);
}

TEST(Limits, EndlessStructureIsLeftUnchecked) {
  const Padded attribute(R"(<net version="11"><layers a=")", 10 * gib, 'a');
  const Padded fields("\x08\x07", 10 * gib, '\x28');
  const Padded text(std::string("\0\0\0\5\0\0\0\0{\"", 10), 10 * gib, 'a');

  for (const Padded* file : {&attribute, &fields, &text}) {
    EXPECT_THAT(inspect(*file, "").value(), IsUnchecked());
    EXPECT_LT(file->bytes_read, 100 * mib);
  }
}

TEST(Reads, ThatFailAreErrorsAndNoVerdict) {
  struct Failing : ByteSource {
    std::uint64_t size() const override { return 100; }
    Result<void> read(std::uint64_t /*offset*/, std::span<char> /*into*/) const override {
      return Error{Errc::disk, "bad sector"};
    }
  };

  EXPECT_EQ(inspect(Failing(), "a.onnx").error().code, Errc::disk);
}

}  // namespace
}  // namespace mm::formats
