#include "expr/emit.hpp"
#include "expr/expression.hpp"
#include "fuzz.hpp"

namespace {

using namespace gridstride;

/// One array of each type, named a to m.
std::vector<NamedArray> inputs() {
  std::vector<NamedArray> named;
  named.reserve(all_dtypes.size());
  for (const DType type : all_dtypes) {
    named.push_back({std::string(1, static_cast<char>('a' + static_cast<int>(type))), Array::empty({1}, type)});
  }
  return named;
}

/// What the back ends rely on: see expr/lower.hpp.
void check_lowered(const expr::Steps& steps) {
  for (int at = 0; at < std::ssize(steps); ++at) {
    const expr::Step& step = steps[at];
    const auto operands = step.operands().subspan(step.op == expr::Op::where ? 1 : 0);
    for (const int operand : operands) {
      const DType type = steps[operand].type;
      testing::require(operand < at && type == steps[operands.back()].type);
      testing::require(step.op == expr::Op::cast ? step.type != DType::boolean
                                                 : type != DType::f16 && type != DType::bf16);
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<NamedArray> arrays = inputs();
  try {
    const expr::Binding binding = expr::bind({reinterpret_cast<const char*>(data), size}, arrays);
    check_lowered(binding.expression->steps);
    testing::require(binding.expression->type() == binding.expression->typed.back().type);
    testing::require(!emit(*binding.expression).empty());
  } catch (const Error& error) {
    testing::require(std::string_view(error.what()).starts_with("column "));
  }
  return 0;
}
