#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "gridstride/message.hpp"

namespace gridstride {

enum class ErrorKind {
  argument,  ///< a value, shape or option that the call cannot take
  type,      ///< an element type that the call cannot take
  file,      ///< a file that cannot be read, understood or written
  memory,    ///< too little memory on the host or the device
  device,    ///< a device that is absent, or a driver call that failed
  compile,   ///< a kernel that did not compile; the message holds the build log
};

/// The one exception that the library throws. Its message names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Error(ErrorKind kind, const Message& message)
      : std::runtime_error(message.text()), kind_(kind), message_(std::make_shared<Message>(message)) {}

  ErrorKind kind() const noexcept { return kind_; }

  /// `what()`, with any option that it recommends as data.
  Message message() const { return message_ ? *message_ : Message(what()); }

 private:
  ErrorKind kind_;
  std::shared_ptr<const Message> message_;  ///< shared, so that copying an Error cannot throw
};

}  // namespace gridstride
