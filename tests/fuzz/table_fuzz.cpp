#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace gridstride;
  // The length picks the options, so that any table is a seed as it stands.
  const std::array<TableOptions, 9> choices{{{},
                                             {.columns = {"2"}},
                                             {.columns = {"b", "a"}},
                                             {.header = true},
                                             {.decimal = ',', .header = false},
                                             {.delimiter = ' '},
                                             {.skip_lines = 1},
                                             {.dtype = DType::i64},
                                             {.skip_text_columns = true}}};
  return testing::read_or_refuse(data, size, [&](io::Input input) {
    const io::Table table = io::read_table(input, choices[size % choices.size()]);
    const Array& values = table.values;
    const std::int64_t width = values.ndim() == 1 ? 1 : values.shape(1);
    testing::require(values.size() > 0 && (table.names.empty() || std::ssize(table.names) == width));
    for (const auto& integer : table.long_integers) testing::require(integer.position < values.size());
  });
}
