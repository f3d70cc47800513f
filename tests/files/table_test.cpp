#include <fmt/core.h>

#include <cmath>

#include "loading.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using namespace std::string_literals;

class Tables : public Files {
 protected:
  /// The values as "1 2|3 4".
  std::string read(std::string_view text, const TableOptions& options = {}) {
    const Array table = load_bytes(text, {.table = options});
    const std::int64_t width = table.ndim() == 1 ? 1 : table.shape(1);
    std::string values;
    for (std::int64_t i = 0; i < table.size(); ++i)
      values += (i == 0 ? "" : i % width == 0 ? "|" : " ") + format_element(table, i);
    return values;
  }

  ::testing::AssertionResult refuses_text(std::string_view text, const std::string& cause,
                                          const TableOptions& options = {}) {
    return refuses_bytes(text, cause, {.table = options});
  }
};

TEST_F(Tables, SamplesAsProgramsSaveThem) {
  const Array wanted = Array::of({1.5, -2.0, 300.0, 4.0, 0.25, 0.006}).reshape({2, 3});
  for (const char* name :
       {"plain.csv", "excel.csv", "bom_no_header.csv", "semicolons.csv", "titled.csv", "tabs.tsv", "savetxt.txt"}) {
    EXPECT_TRUE(same_bits(load(sample(name), {.warn = collector()}), wanted)) << name;
    EXPECT_EQ(warnings, "") << name;
  }
  EXPECT_EQ(describe(load(sample("column.txt"))), "f64 4");
}

TEST_F(Tables, OrdinaryFormsReadAlikeAndQuietly) {
  for (const char* text : {
           "1.5,2000\r-3,4",
           "1.5, 2000,\n\n-3, 4,\n,,\n",
           "  1.5 \t 2000  # first\n\t-3   4\n",
           "1,5 2000\n-3 4\n",
           "1,5;2.000\n-3;4\n",
           "1.5,\"2,000\"\n-3,4\n",
           "\"1,5\",\"2\u00a0000\"\n\u22123,+4\n",
           "1.5|2'000\n-3|4\n",
           "0.15D+01 2e3\n-3 4.\n",
           "sep=;\na;b\n1.5;2000\n-3;4\n",
           "Results,\n,\na,b\n1.5,2000\n-3,4\n",
           "\"first\nname\",\"a \"\"b\"\", c\"\n1.5,2000\n-3,4\n",
           "\"A\" against \"B\"\n# it's a \"test\n1.5,2000\n# later\n-3,4\n",
           "```csv\nP5,P6\n1.5,2000\n-3,4\n```\n",
           "P5 P6\n1.5 2000\n-3 4\n",
           "H\xf6he,Na\n1.5,2000\n-3,4\n",
       }) {
    EXPECT_EQ(read(text), "1.5 2000|-3 4") << text;
    EXPECT_EQ(warnings, "") << text;
  }
}

TEST_F(Tables, Utf16WithAByteOrderMark) {
  EXPECT_EQ(read("\xff\xfe\xe4\0\n\0"
                 "7\0"s,
                 {.columns = {"ä"}}),
            "7");
  EXPECT_EQ(read("\xfe\xff\0"
                 "7\0\t\0"
                 "8"s),
            "7 8");
  EXPECT_TRUE(
      refuses_text("\xff\xfe"
                   "7\0"
                   "8"s,
                   "byte 4"));
}

TEST_F(Tables, ColumnsByNameOrNumberBesideWordsAndDates) {
  const std::string people =
      "name,day,Height,size\n\"Lee, Ann\",2024-01-15,1.72,1\nBo 2,3/2/24,1.8,2\n5\" tall,,1.5,3\n";
  EXPECT_EQ(read(people, {.columns = {"height"}}), "1.72|1.8|1.5");
  EXPECT_EQ(read(people, {.columns = {"4", "Height"}}), "1 1.72|2 1.8|3 1.5");
  EXPECT_EQ(warnings, "");
  EXPECT_TRUE(refuses_text(people, "line 2, column 1 'name': 'Lee, Ann' is not a number"));
  EXPECT_TRUE(refuses_text(people, "its columns are 1 'name', 2 'day'", {.columns = {"0"}}));
  EXPECT_TRUE(refuses_text("a,a\n1,2\n", "columns 1 and 2 are both named", {.columns = {"a"}}));
  EXPECT_EQ(read("room 101 a,1\nroom 102 b,2\n", {.columns = {"2"}}), "1|2");
  EXPECT_EQ(read("pack,n\n500 g,1\n250 g,2\n", {.columns = {"n"}}), "1|2");
  EXPECT_EQ(read("Run;7\nann,1\nbo,2\n", {.columns = {"2"}}), "1|2");
  EXPECT_EQ(read("# x y\n1 2\n", {.columns = {"y"}}), "2");
  EXPECT_EQ(read("Body height\n1.5\n", {.columns = {"Body height"}}), "1.5");
  EXPECT_EQ(ChunkReader(sample("excel.csv")).column_names(), (std::vector<std::string>{"width", "Höhe", "depth"}));
}

TEST_F(Tables, ACellWithNoValueIsNanWithAWarning) {
  EXPECT_EQ(read("a,b\n1,\nNA,2\n#N/A,3\n"), "1 nan|nan 2|nan 3");
  EXPECT_TRUE(contains(warnings, "3 cells with no value were read as NaN, the first on line 2"));
  EXPECT_EQ(read("1\t\t3\n4\t5\t6\n"), "1 nan 3|4 5 6");
  EXPECT_EQ(read("a\n\"\"\n1\n\n2\n"), "nan|1|2");
  EXPECT_EQ(read("ann,\nbo,2\n", {.columns = {"2"}}), "nan|2");
}

TEST_F(Tables, ABadRowIsNamedWhereverItStands) {
  EXPECT_TRUE(refuses_text("1,2,3\n4,5\n6,7,8\n", "line 2 has 2 cells"));
  EXPECT_TRUE(refuses_text("1,2\n3,4,5\n6,7,8\n", ".skip_lines = 1"));
  EXPECT_TRUE(refuses_text("x,y\n1,2\n3,4\n5", "line 4 has 1 cell"));
  EXPECT_TRUE(refuses_text("1\t2\n3\t4\n5\"6\t7\n8\t9\n", "line 3, column 1"));
  EXPECT_TRUE(refuses_text("1 2\n3 4\n5-6\n7 8\n", "line 3 has 1 cell"));
  EXPECT_TRUE(refuses_text("1,oops\n3,4\n", "line 1, column 2: 'oops'"));
  EXPECT_TRUE(refuses_text("a,b\n1,oops\n3,4\n", "line 2, column 2 'b'"));
  EXPECT_TRUE(refuses_text("1,2\r\n\r\nx,y\r\n3,4\r\n", "line 3, column 1"));
  EXPECT_TRUE(refuses_text("1,2\n#DIV/0!,4\n", "'#DIV/0!' is not a number"));
  EXPECT_TRUE(refuses_text("a,1\n\"b,2\nc,3\n", "line 2: a quote opens", {.columns = {"2"}}));
  EXPECT_TRUE(refuses_text("\"a\nb\",1\nc,x\n", "line 3", {.columns = {"2"}}));
  EXPECT_TRUE(refuses_text("price\n$5\n$6\n", "line 2 reads '$5'"));
  EXPECT_TRUE(refuses_text("1\n2\n\x1b[31m\xff\n", "'\ufffd[31m\ufffd'"));
}

TEST_F(Tables, NoRowThatMayBeDataIsDroppedSilently) {
  for (const char* text : {"12kg\n1\n", "about 1.5\n1.000\n", "#REF!\n1\n", "a\noops\n1\n", "#7\n1\n"}) {
    EXPECT_EQ(read(text), "1") << text;
    EXPECT_TRUE(contains(warnings, "line ")) << text;
  }
  EXPECT_EQ(read("Rows,25\nx,y\n1,2\n"), "1 2");
  EXPECT_TRUE(contains(warnings, "line 1 was read as part of the heading"));
  EXPECT_EQ(read("x,y\nm,kg\n1,2\n", {.columns = {"y"}}), "2");
  EXPECT_TRUE(contains(warnings, "line 2 was read as part of the heading"));
  EXPECT_EQ(read("a,1\nTotal,1\n", {.columns = {"2"}}), "1|1");
  EXPECT_TRUE(contains(warnings, "line 2: a row labelled as a total"));
}

TEST_F(Tables, AHeaderAboveOnlyEmptyRowsIsRefused) {
  EXPECT_TRUE(refuses_text("1,2,3\n\"\"\n", "no rows of numbers below its header, which is line 1", {.header = true}));
}

TEST_F(Tables, ALeadingCountIsReadWithAWarning) {
  const std::string eight = "7.5\n6\n5\n4\n3\n2\n1\n0\n";
  EXPECT_EQ(read("8\n" + eight), "8|7.5|6|5|4|3|2|1|0");
  EXPECT_TRUE(contains(warnings, "if it is a count, say .skip_lines = 1"));
  for (const std::string& text : {"9\n" + eight, "height\n8\n" + eight, "8\n7" + eight.substr(3)}) {
    read(text);
    EXPECT_EQ(warnings, "") << text;
  }
}

TEST_F(Tables, TwoReadingsNameTheOptionThatSettlesThem) {
  EXPECT_EQ(read("1,5\n2,25\n"), "1 5|2 25");
  EXPECT_TRUE(contains(warnings, ".decimal = ','"));
  EXPECT_EQ(read("1,5\n2,25\n", {.delimiter = ','}), "1 5|2 25");
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(read("1,5\n2,25\n", {.decimal = ','}), "1.5|2.25");
  for (const char* text :
       {"1,5\n2,05\n", "Wert\n1,5\n", "1,5\n2\n3,5\n", "1,234\t5\n", "1.234;5\n", "1.5;2\n1,5;2\n"}) {
    EXPECT_TRUE(refuses_text(text, ".decimal")) << text;
  }
  EXPECT_EQ(read("1,234\t5\n", {.decimal = '.'}), "1234 5");
  EXPECT_EQ(read("1,234;5\n"), "1.234 5");
  EXPECT_TRUE(contains(warnings, ".decimal"));

  EXPECT_TRUE(refuses_text("time,400\n1,2\n", ".header = true"));
  EXPECT_EQ(read("time,400\n1,2\n", {.columns = {"400"}, .header = true}), "2");
  EXPECT_TRUE(refuses_text("a\n1\n", "'a' is not a number", {.header = false}));
  EXPECT_EQ(read("2\n1 2\n3 4\n", {.skip_lines = 1}), "1 2|3 4");
}

TEST_F(Tables, ALateRowCannotChangeWhatEarlierOnesMeant) {
  std::string whole;
  std::string doubtful;
  for (int row = 0; row < 80'000; ++row) whole += "1;2\r\n", doubtful += "1,234;2\n";
  EXPECT_EQ(load_bytes(whole + "0,5;1").to_vector<double>()[160'000], 0.5);
  EXPECT_TRUE(refuses_text(doubtful + "0.5;1", "line 80001, column 1: '0.5'"));
  EXPECT_TRUE(refuses_text(whole + "x;1", "line 80001"));
}

TEST_F(Tables, ARowMayBeLongerThanAnyBuffer) {
  const Array row = random({1, 40'000}, DType::f64);
  EXPECT_TRUE(same_bits(load_bytes(saved("a.csv", row)), row));
}

TEST_F(Tables, ARowReadsTheSameFirstOrLater) {
  for (const std::string cell :
       {"-0", "007", "1e3", "+5", "1'000", "1234567890123456", "12345678901234567890", "-inf", "1e999"}) {
    for (const std::string others : {"1", "0.5"}) {
      EXPECT_EQ(read(fmt::format("{0} {0}\n{1} {1}\n{0} {0}\n", others, cell)),
                fmt::format("{0} {0}|{1} {1}|{0} {0}", others, read(cell)));
    }
  }
  EXPECT_TRUE(refuses_text("10000 20000\n1234567890123456\n30000 40000\n", "line 2 has 1 cell"));
}

TEST_F(Tables, AnIntegerThatF64CannotHoldDrawsAWarning) {
  read("9007199254740992\n1e300\n");
  EXPECT_EQ(warnings, "");
  read("9007199254740993\n");
  EXPECT_TRUE(contains(warnings, "rounded"));
}

TEST_F(Tables, NumbersAreWrittenShortly) {
  EXPECT_EQ(saved("a.csv", Array::of({0.1F, 100000.0F, 1e-5F, -0.0F, -INFINITY, -NAN}).reshape({2, 3})),
            "0.1,100000,1e-05\n-0,-inf,nan\n");
  EXPECT_EQ(saved("a.txt", Array::of({Half(0.1), Half(65504)})), "0.1\n65504\n");
  EXPECT_EQ(saved("a.tsv", Array::of({UINT64_MAX})), "18446744073709551615\n");
  EXPECT_EQ(saved("a.tsv", iota({2, 1, 2}, DType::i8)), "0\t1\n2\t3\n");
  EXPECT_TRUE(contains(warnings, "2x1x2 was written as 2x2"));
}

TEST_F(Tables, FloatsReadBackToTheSameBits) {
  for (const Array& any_bits : {iota({65536}, DType::u16).view(DType::f16), iota({65536}, DType::u16).view(DType::bf16),
                                random({20000}, DType::u32).view(DType::f32),
                                random({20000}, DType::u64).view(DType::f64), Array::of({7.038531e-26F})}) {
    const Array array = map("where(x == x, x, 0)", {{"x", any_bits}});
    EXPECT_TRUE(same_bits(load_bytes(saved("a.csv", array)).astype(array.dtype()), array));
  }
}

TEST_F(Tables, AnyMixOfHabitsGivesTheSameValues) {
  for_all(300, [&](Draw& draw) {
    const std::int64_t rows = draw.integer(1, 5);
    const std::int64_t width = draw.integer(2, 4);
    const std::string delimiter = draw.one_of({",", ", ", ";", "\t", "   "});
    const std::string line_end = draw.one_of({"\n", "\r\n", "\r"});
    const std::string quote = draw.one_of({"", "\""});
    const char mark = (delimiter[0] != ',' || !quote.empty()) && draw.flag() ? ',' : '.';
    const std::string row_end = (draw.flag() ? delimiter : "") + line_end;

    std::string text = draw.one_of({"", "\ufeff"});
    if (draw.flag()) text += draw.one_of({"# a remark", "Measurements"}) + line_end;
    const bool has_header = draw.flag();
    std::vector<double> values;
    for (std::int64_t row = has_header ? -1 : 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < width; ++column) {
        if (row >= 0) values.push_back(static_cast<double>(draw.integer(-99999, 99999)) / 4);
        std::string cell = row < 0 ? "name" : fmt::format("{:.2f}", values.back());
        std::replace(cell.begin(), cell.end(), '.', mark);
        text += fmt::format("{0}{1}{0}{2}", quote, cell, column + 1 < width ? delimiter : row_end);
      }
      if (draw.integer(0, 4) == 0) text += row_end;
    }
    return same_bits(load_bytes(text), Array::of(values).reshape({rows, width})) << text;
  });
}

TEST_F(Tables, AHeaderOfNumbersIsNeverDataWithoutAWord) {
  EXPECT_EQ(read("day,2019,2020\n1,4.5,5.5\n2,7.5,8.5\n", {.columns = {"2"}}), "4.5|7.5");
  EXPECT_EQ(read("day,2019,2020\n1,4.5,5.5\n2,7.5,8.5\n", {.columns = {"2020"}}), "5.5|8.5");
  EXPECT_TRUE(contains(warnings, "line 1 was read as the header"));
  EXPECT_EQ(read("Rainfall,,\n,,\nday,2019,2020\n1,4.5,5.5\n2,7.5,8.5\n", {.columns = {"2"}}), "4.5|7.5");
  const std::string titled = "Rainfall,,\ncountry,2019,2020\nChad,4.5,5.5\n";
  read(titled, {.columns = {"2"}});
  EXPECT_TRUE(contains(warnings, "line 2 was read as data"));
  EXPECT_EQ(read(titled, {.columns = {"2019"}, .header = true}), "4.5");
  for (const char* text : {"country,2019,2020\nChad,4.5,5.5\nPeru,7.5,8.5\n", "0,1,2\n0.5,0.25,3\n",
                           "sample,400,410,420\na,0.1,0.2,0.3\n", "time,400\n1,2\n"}) {
    read(text, {.columns = {"2"}});
    EXPECT_TRUE(contains(warnings, "line 1 was read as data, though it may name the columns; .header = true")) << text;
    read(text, {.columns = {"2"}, .header = false});
    EXPECT_EQ(warnings, "") << text;
  }
  for (const char* text : {"0,1,2\n3,4,5\n", "ann,1990,1.5\nbo,1985,2\n", "2019,4\n2020,5\n", "ann,1990\nbo,1985\n"}) {
    read(text, {.columns = {"2"}});
    EXPECT_EQ(warnings, "") << text;
  }
}

TEST_F(Tables, AnEmptyRowAmongTheDataIsSkippedWithAWarning) {
  for (const char* text :
       {"a,b\n1,5\n,\n3,7\n", "a\tb\n1\t5\n\t\n3\t7\n", "a b\n1 5\n\"\" \"\"\n3 7\n", "\na,b\n,\n1,5\n3,7"}) {
    EXPECT_EQ(read(text), "1 5|3 7") << text;
    EXPECT_TRUE(contains(warnings, "line 3: a row with no values was skipped")) << text;
  }
  EXPECT_EQ(read("a, b\n1, 5\n, \n3, 7\n", {.columns = {"a"}}), "1|3");
  EXPECT_EQ(read("Results,\n,\n1,5\n"), "1 5");
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(read(",\na,b\n1,5\n\n3,7\n,\n,\n"), "1 5|3 7");
  EXPECT_EQ(warnings, "");
}

TEST_F(Tables, TheHeaderOfRLeavesOutTheRowsNames) {
  for (const char* text : {"mass,pt,\n1,91.2,30.5,\n2,88.7,41,\n", "mass\tpt\n1\t91.2\t30.5\n2\t88.7\t41\n",
                           "\"mass\" \"pt\"\n\"a\" 91.2 30.5\n\"b\" 88.7 41\n"}) {
    EXPECT_EQ(read(text, {.columns = {"mass"}}), "91.2|88.7") << text;
    EXPECT_EQ(read(text, {.columns = {"pt"}, .header = true}), "30.5|41") << text;
    EXPECT_EQ(warnings, "") << text;
  }
  EXPECT_EQ(read("\"x\"\n\"1\" 0.5\n\"2\" 7\n", {.columns = {"x"}}), "0.5|7");
  // These first columns are no rows' names, so it may be the last name that is missing.
  EXPECT_TRUE(refuses_text("a,b\n0.5,2,3\n1.5,5,6\n", "no column 'a'", {.columns = {"a"}}));
  EXPECT_TRUE(refuses_text("a,b\n1,2,3\n1,5,6\n", "no column 'a'", {.columns = {"a"}}));
}

TEST_F(Tables, TrueAndFalseAreOneAndZero) {
  for (const char* text : {"pt,trig\n30.5,True\n41,False\n", "30.5\tTRUE\n41\tFALSE\n", "x,true\n30.5,1\n41,0\n"}) {
    EXPECT_EQ(read(text), "30.5 1|41 0") << text;
    EXPECT_EQ(warnings, "") << text;
  }
  EXPECT_EQ(read("ok\ntrue\nfalse\n"), "1|0");
  EXPECT_EQ(read("True\nFalse\n"), "1|0");
  EXPECT_EQ(read("name,ok\nann,True\nbo,False\n", {.columns = {"ok"}}), "1|0");
  EXPECT_EQ(read("true,false\n3,4\n", {.columns = {"false"}}), "4");
}

TEST_F(Tables, AQuotedEmptyCellBetweenSpacesHasNoValue) {
  EXPECT_EQ(read("a b c\n1 \"\" 3\n\"\"  5 6\n7 8 \"\"\n"), "1 nan 3|nan 5 6|7 8 nan");
  EXPECT_TRUE(contains(warnings, "3 cells with no value"));
}

TEST_F(Tables, AnyAmountOfCommentMayComeFirst) {
  std::string comments;
  while (comments.size() < 600'000) comments += "# a line of the instrument's settings\n\n";
  EXPECT_EQ(read(comments + "a;b\n1,5;2\n", {.columns = {"a"}}), "1.5");
  EXPECT_EQ(read("a;b\n" + comments + "1,5;2\n", {.columns = {"a"}}), "1.5");
  EXPECT_TRUE(refuses_text(comments, "nothing but blank lines and # comments"));
}

TEST_F(Tables, IntegersKeepEveryDigitInTheirOwnType) {
  for_all(50, [&](Draw& draw) {
    const DType type = draw.one_of({DType::i64, DType::u64});
    const Array wanted = map("x >> n", {{"x", random({20, 2}, DType::u64, draw.bits()).view(type)}},
                             {.numbers = {{"n", draw.integer(0, 14)}}});
    return same_bits(load_bytes(saved("a.tsv", wanted), {.table = {.dtype = type}}), wanted);
  });
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(read("9223372036854775807;1,5\n-9223372036854775807;+9'007'199'254'740'993,0\n", {.dtype = DType::i64}),
            "9223372036854775807 1|-9223372036854775807 9007199254740993");
  EXPECT_EQ(read("1.766739600000000001E+18\n2e18\n", {.dtype = DType::i64}), "1766739600000000001|2000000000000000000");
  read("18446744073709551615\n", {.dtype = DType::i64});
  EXPECT_TRUE(contains(warnings, "rounded"));
}

TEST_F(Tables, ACastMayBeExactOrOnlyToSaveDigits) {
  using enum TableOptions::Cast;
  EXPECT_EQ(read("n\n255\n2.0\n", {.dtype = DType::u8, .cast = exact}), "255|2");
  for (const std::string cell : {"2.5", "256", "-1", "nan"}) {
    EXPECT_TRUE(
        refuses_text("n\n1\n1\n" + cell + "\n1\n", "line 4, column 1 'n'", {.dtype = DType::u8, .cast = exact}));
  }
  const LoadOptions careful{.table = {.dtype = DType::i64, .cast = if_needed}};
  EXPECT_EQ(load_bytes("1\n2\n", careful).dtype(), DType::f64);
  EXPECT_EQ(format_element(load_bytes("9007199254740993\n2\n", careful), 0), "9007199254740993");
  EXPECT_EQ(load_bytes("9007199254740993\n2.5\n", careful).dtype(), DType::f64);
  EXPECT_TRUE(contains(warnings, "rounded"));
}

TEST_F(Tables, AFileThatChangesWhileItIsReadIsNotTakenForWhole) {
  std::string text = "x,y\nm,kg\n";
  while (text.size() < 600'000) text += "1,2\n";
  // The warning about the units comes when only the first lines have been read.
  const auto load_while = [&](const std::string& script) {
    warnings.clear();
    const auto meddle = [&](const std::string& warning) {
      if (warnings.empty()) folder.shell(script);
      warnings += warning;
    };
    load(folder.write("in", text), {.warn = meddle});
  };
  EXPECT_TRUE(refuses([&] { load_while("truncate -s 400001 in"); }, "to 400001 bytes while it was being read"));
  load_while("echo 3,4 >> in; touch -d tomorrow in");
  EXPECT_TRUE(contains(warnings, "it changed while it was being read"));
}

}  // namespace
}  // namespace gridstride::testing
