#include "workbench/isolate/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

// Each structure travels as a MessagePack list of its fields, which takes text in any encoding, and NaN.
namespace gridstride::workbench {
namespace {

using Json = nlohmann::json;

auto fields(std::monostate& /*none*/) { return std::tie(); }
auto fields(Dim3& of) { return std::tie(of.x, of.y, of.z); }
auto fields(Advice& of) { return std::tie(of.option, of.value); }
auto fields(Definitions::value_type& of) { return std::tie(of.first, of.second); }
auto fields(KernelOptions& of) { return std::tie(of.name, of.defines, of.include_dirs, of.architecture); }
auto fields(KernelLaunch& of) { return std::tie(of.grid, of.block, of.shared_bytes); }
auto fields(Recipe& of) { return std::tie(of.text, of.path, of.options, of.working_directory); }
auto fields(Request::ArrayForm& of) { return std::tie(of.dtype, of.shape, of.read_only); }
auto fields(Request::Argument& of) { return std::tie(of.name, of.value, of.unwritten); }
auto fields(Request& of) {
  return std::tie(of.recipe, of.code_hash, of.launch, of.arrays, of.arguments, of.device, of.guard, of.time,
                  of.timeout_seconds, of.settings, of.nvidia_folders);
}
auto fields(cuda::CompileRequest& of) { return std::tie(of.source, of.file_name, of.options, of.headers, of.names); }
auto fields(cuda::Compiled& of) { return std::tie(of.succeeded, of.log, of.ptx, of.cubin, of.mangled_names); }
auto fields(CompileJob& of) { return std::tie(of.request, of.library); }
auto fields(Compiling& of) { return std::tie(of.running); }
auto fields(DeviceChosen& of) { return std::tie(of.device, of.name); }
auto fields(Executing& of) { return std::tie(of.running); }
auto fields(Failure& of) { return std::tie(of.kind, of.cause, of.message); }
auto fields(Timing& of) { return std::tie(of.median, of.least, of.spread, of.runs); }
auto fields(KernelResources& of) {
  return std::tie(of.registers, of.shared_bytes, of.local_bytes, of.blocks_per_multiprocessor, of.occupancy,
                  of.limited_by);
}
// The caller works out the rest itself.
auto fields(RunReport& of) {
  return std::tie(of.device, of.device_name, of.warnings, of.timing, of.resources, of.peak_bytes_per_second,
                  of.startup_seconds, of.compile_seconds, of.transfer_seconds, of.run_seconds);
}

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <class... Parts, template <class...> class Template>
constexpr bool is_a<Template<Parts...>, Template> = true;

template <class T>
Json packed(T& value) {
  Json list = Json::array();
  if constexpr (requires { fields(value); }) {
    std::apply([&](auto&... field) { (list.push_back(packed(field)), ...); }, fields(value));
  } else if constexpr (is_a<T, std::variant>) {
    list.push_back(value.index());
    std::visit([&](auto& held) { list.push_back(packed(held)); }, value);
  } else if constexpr (is_a<T, std::optional>) {
    if (value) list.push_back(packed(*value));
  } else if constexpr (is_a<T, std::vector>) {
    for (auto& item : value) list.push_back(packed(item));
  } else {
    return value;
  }
  return list;
}

template <class T>
void unpack(const Json& json, T& value) {
  if constexpr (requires { fields(value); }) {
    [[maybe_unused]] std::size_t next = 0;
    std::apply([&](auto&... field) { (unpack(json.at(next++), field), ...); }, fields(value));
  } else if constexpr (is_a<T, std::variant>) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      ((json.at(0) == Index ? unpack(json.at(1), value.template emplace<Index>()) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (is_a<T, std::optional>) {
    if (!json.empty()) unpack(json.at(0), value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    for (const Json& item : json) unpack(item, value.emplace_back());
  } else {
    json.get_to(value);
  }
}

void write_all(int socket, const void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL));
    if (count <= 0) throw Channel::Closed();
    done += count;
  }
}

void read_all(int socket, void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, static_cast<char*>(data) + done, size - done, MSG_WAITALL));
    if (count <= 0) throw Channel::Closed();
    done += count;
  }
}

template <class T>
void send_value(int socket, T value) {
  const std::vector<std::uint8_t> bytes = Json::to_msgpack(packed(value));
  const std::size_t size = bytes.size();
  write_all(socket, &size, sizeof size);
  write_all(socket, bytes.data(), size);
}

template <class T>
T receive_value(int socket) {
  // A kernel that writes over its process's heap may garble what that sends.
  constexpr std::size_t largest = 1U << 28;
  std::size_t size = 0;
  read_all(socket, &size, sizeof size);
  if (size > largest) throw Channel::Closed();
  std::vector<std::uint8_t> bytes(size);
  read_all(socket, bytes.data(), size);
  try {
    T value;
    unpack(Json::from_msgpack(bytes), value);
    return value;
  } catch (const Json::exception&) {
    throw Channel::Closed();
  }
}

}  // namespace

Message Failure::joined() const {
  Message whole;
  for (const Message::Part& part : message) std::visit([&](const auto& each) { whole += each; }, part);
  return whole;
}

void Channel::send(const Job& job) const { send_value(socket_, job); }

void Channel::send(const Reply& reply) const { send_value(socket_, reply); }

void Channel::send(const Array& array) const {
  if (array.size() > 0) write_all(socket_, array.data(), array.bytes());
}

Job Channel::receive_job() const { return receive_value<Job>(socket_); }

Reply Channel::receive_reply() const { return receive_value<Reply>(socket_); }

void Channel::receive_into(const Array& array) const {
  if (array.size() > 0) read_all(socket_, array.data(), array.bytes());
}

}  // namespace gridstride::workbench
