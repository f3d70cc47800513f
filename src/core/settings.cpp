#include "gridstride/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "core/any_setting.hpp"
#include "core/fail.hpp"

namespace gridstride {
namespace {

constexpr std::string_view variable_prefix = "GRIDSTRIDE_";

thread_local const ScopedSetting* innermost = nullptr;

const std::string& variable_for(std::string_view name) {
  // Every operation asks for a few settings, so the last name's memory is used again.
  thread_local std::string variable;
  variable.assign(variable_prefix).append(name);
  std::ranges::transform(name, variable.begin() + variable_prefix.size(), [](char letter) {
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  });
  return variable;
}

}  // namespace

ScopedSetting::ScopedSetting(std::string name, std::string value)
    : name_(std::move(name)), value_(std::move(value)), outer_(innermost) {
  innermost = this;
}

// Settings held in a container may end in any order.
ScopedSetting::~ScopedSetting() {
  const ScopedSetting** link = &innermost;
  while (*link != nullptr && *link != this) link = const_cast<const ScopedSetting**>(&(*link)->outer_);
  if (*link == this) *link = outer_;
}

std::vector<std::pair<std::string, std::string>> ScopedSetting::in_force() {
  std::vector<std::pair<std::string, std::string>> all;
  for (const ScopedSetting* scope = innermost; scope != nullptr; scope = scope->outer_) {
    all.emplace(all.begin(), scope->name_, scope->value_);
  }
  return all;
}

std::string setting(std::string_view name) {
  for (const ScopedSetting* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->name_ == name) return scope->value_;
  }
  const char* value = std::getenv(variable_for(name).c_str());
  return value == nullptr ? "" : value;
}

bool may_have_settings(std::string_view prefix) {
  const auto starts_with = [](const char* text, std::string_view start) {
    return text[0] == start[0] && std::strncmp(text, start.data(), start.size()) == 0;
  };
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (starts_with(*variable, variable_prefix) && starts_with(*variable + variable_prefix.size(), prefix)) return true;
  }
  return innermost != nullptr;
}

std::optional<std::int64_t> integer_setting(std::string_view name) {
  const std::string text = setting(name);
  if (text.empty()) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0') {
    fail(ErrorKind::argument, "{} must be a whole number, not '{}'", variable_for(name), text);
  }
  return value;
}

}  // namespace gridstride
