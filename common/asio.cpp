// The one translation unit that holds Asio's non-template code.
#include <utility>

#include <boost/asio/impl/src.hpp>
