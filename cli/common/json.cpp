#include "common/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "gridstride/io.hpp"

namespace gridstride::cli {
namespace {

/// A stand-in is a binary value, which JSON has no other use for. Its subtype is its array's position here.
std::vector<Array>& arrays_to_print() {
  static auto* const arrays = new std::vector<Array>;
  return *arrays;
}

void put(std::string_view text) { fmt::print("{}", text); }

void put_value(const Json& value);

void put_items(const Json& container) {
  for (auto item = container.begin(); item != container.end(); ++item) {
    if (item != container.begin()) put(",");
    if (container.is_object()) {
      put_value(item.key());
      put(":");
    }
    put_value(item.value());
  }
}

void put_value(const Json& value) {
  if (value.is_binary()) return write_json(arrays_to_print().at(value.get_binary().subtype()), put);
  if (!value.is_structured()) return put(value.dump(-1, ' ', false, Json::error_handler_t::replace));
  put(value.is_object() ? "{" : "[");
  put_items(value);
  put(value.is_object() ? "}" : "]");
}

}  // namespace

Json values_to_json(const Array& array) {
  arrays_to_print().push_back(array);
  return Json::binary({}, arrays_to_print().size() - 1);
}

void print_json(const Json& object, std::string_view more) {
  put("{");
  put_items(object);
  if (!object.empty() && more != "{}") put(",");
  put(more.substr(1));
  put("\n");
}

}  // namespace gridstride::cli
