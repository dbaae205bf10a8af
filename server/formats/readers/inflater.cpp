#include "server/formats/readers/inflater.h"

#include "server/formats/readers/reading.h"

namespace mm::formats {

Inflater::Inflater(Window& file, ByteRange range, Wrapper wrapper) : file_(file), left_(range) {
  file.budget().spend(500);
  if (inflateInit2(&stream_, wrapper == Wrapper::gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) {
    give_up("there is no memory to unpack it");
  }
}

Inflater::~Inflater() { inflateEnd(&stream_); }

std::string_view Inflater::read(std::size_t count) {
  constexpr std::uint64_t input_size = 4096;
  block_.resize(count);
  stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
  stream_.avail_out = static_cast<uInt>(count);
  while (!ended_ && stream_.avail_out > 0) {
    const std::string_view input = file_.view(left_.begin, left_.first(input_size).size());
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = static_cast<uInt>(input.size());
    const uInt room = stream_.avail_out;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    const std::uint64_t used = input.size() - stream_.avail_in;
    left_.begin += used;
    file_.budget().spend(used / 2 + (room - stream_.avail_out) / 8);
    ended_ = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) broken("cut off: the compressed data ends early");
    if (status == Z_MEM_ERROR) give_up("there is no memory to unpack it");
    if (status != Z_OK && !ended_) {
      broken("damaged: the compressed data before offset {} is wrong: {}", left_.begin,
             stream_.msg ? stream_.msg : "it needs a dictionary");
    }
  }
  return {block_.data(), count - stream_.avail_out};
}

}  // namespace mm::formats
