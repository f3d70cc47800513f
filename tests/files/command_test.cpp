#include <nlohmann/json.hpp>

#include "loading.hpp"

namespace gridstride::testing {
namespace {

class FileCommands : public Files {
 protected:
  /// The standard output of a script that must succeed.
  std::string output_of(const std::string& script) {
    const Outcome outcome = folder.shell("set -eo pipefail; " + script);
    EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.err;
    return outcome.out;
  }

  ::testing::AssertionResult cannot_run(const std::string& script, const std::string& cause) {
    const Outcome outcome = folder.shell(script);
    if (outcome.status != 2) return ::testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
    return contains(outcome.err, cause);
  }

  std::string on_terminal(const std::string& command) {
    return output_of("TERM=xterm NO_COLOR= script -qec 'stty cols 60 rows 20 -onlcr; " + command +
                     "' /dev/null </dev/null");
  }
};

TEST_F(FileCommands, GeneratorsFollowTheSeed) {
  EXPECT_EQ(output_of("gridstride convert iota:i32:2x3 -"), "0\t1\t2\n3\t4\t5\n");
  EXPECT_EQ(output_of("gridstride convert ones:f16:2 -; gridstride convert zeros:bool:1 -"), "1\n1\n0\n");
  output_of("gridstride convert normal:f32:9 a.npy --seed 7");
  EXPECT_TRUE(same_bits(load(folder.path("a.npy")), normal({9}, DType::f32, 7)));
  EXPECT_EQ(output_of("gridstride map 'a == b' a=random:u64:2 b=random:u64:2"), "0\n0\n");
}

TEST_F(FileCommands, AListIsAnArrayUnlessAFileHasItsName) {
  EXPECT_EQ(output_of("gridstride map x+y x=1,+2e1,inf 'y=[ -3, .5, 0 ]'"), "-2\n20.5\ninf\n");
  EXPECT_EQ(output_of("gridstride matmul '[[1,2,3],[4,5,6]]' 1,0,1"), "4\n10\n");
  EXPECT_EQ(output_of("echo 7 > 8,9; gridstride convert 8,9 -"), "7\n");
  EXPECT_TRUE(cannot_run("gridstride show '[[1,2],[3]]'", "one row has 2 items and another 1"));
  for (const std::string list : {"1,,2", "1,2,", "[1,2", "1,2]", "[1]]", "[1],[2]", "[1][2]", "[[1],2]", "[1,[2]]",
                                 "[1 2]", "[1],2", "[[],[1]]", "1,1e999"}) {
    EXPECT_TRUE(cannot_run("gridstride show '" + list + "'", "write a list as")) << list;
  }
}

TEST_F(FileCommands, AMistypedCommandLineIsExplained) {
  EXPECT_TRUE(cannot_run("gridstride show zeros", "zeros:TYPE:SHAPE"));
  EXPECT_TRUE(cannot_run("gridstride show 1,2 --colourmap gray", "did you mean --colormap?"));
  EXPECT_TRUE(cannot_run("gridstride show 1,2 --unheard-of", "see `gridstride show --help`"));
  EXPECT_TRUE(cannot_run("gridstride histogram 1,2 --range 0,1 --bins 2", "takes 2 values, with a space between"));
  EXPECT_EQ(output_of("gridstride help convert"), output_of("gridstride convert --help"));
}

TEST_F(FileCommands, AMistypedSourceIsExplained) {
  EXPECT_TRUE(cannot_run("gridstride show random:100", "random:TYPE:SHAPE"));
  EXPECT_TRUE(cannot_run("gridstride show rand:f32:100", "a source starts with"));
  EXPECT_TRUE(cannot_run("gridstride show zeros:f33:1", "zeros:f33:1: "));
  EXPECT_TRUE(cannot_run("gridstride show raw:a.bin", "raw:TYPE:PATH"));
  EXPECT_TRUE(cannot_run("gridstride show raw:u8,huge:a.bin", "'huge' is not big, little"));
  EXPECT_TRUE(cannot_run("gridstride show zeros:f64:1e15", "too little memory"));
  EXPECT_TRUE(cannot_run("echo 1 | gridstride map a+b a=- b=-", "only one of the arrays"));
}

TEST_F(FileCommands, EveryFormatGoesThroughAPipe) {
  const std::string wanted = output_of("gridstride convert random:u16:200x300 -");
  for (const std::string format : {"npy", "png", "pgm", "pfm", "csv"}) {
    EXPECT_TRUE(output_of("gridstride convert random:u16:200x300 - --format " + format + " | gridstride convert - -") ==
                wanted)
        << format;
  }
  EXPECT_EQ(output_of("cat '" + sample("stack.tif") + "' | gridstride convert - - | tail -1 | cut -f7"), "104\n");
  EXPECT_EQ(output_of(R"(printf 'x\0\1\0\2' | gridstride convert raw:u16,big,offset=1:- -)"), "1\n2\n");
  EXPECT_EQ(output_of("head -c 3000000 /dev/zero | gridstride show raw:f32:- | head -1"),
            "raw:f32:- (raw): f32 750000\n");
  EXPECT_TRUE(cannot_run("printf abc | gridstride show raw:u16:-", "standard input: 3 bytes"));
  EXPECT_TRUE(cannot_run("printf abc | gridstride show raw:u8,shape=4:-", "cut short"));
  EXPECT_TRUE(cannot_run("printf 'P5 2000000 2000000 255 ' | gridstride show -", "of memory"));
}

TEST_F(FileCommands, AFailureLeavesTheOldOutputAndNothingElse) {
  folder.write("kept.png", "before");
  EXPECT_TRUE(cannot_run("gridstride convert '" + sample("bad_cut.npy") + "' kept.png", "bad_cut.npy"));
  EXPECT_TRUE(cannot_run("ulimit -f 8; gridstride convert random:u8:300x300 kept.png", "kept.png: cannot write it"));
  EXPECT_TRUE(cannot_run("gridstride convert iota:u8:9 /dev/full --format npy", "No space left"));
  EXPECT_TRUE(cannot_run("gridstride convert iota:u8:9 absent/a.npy", "no folder absent/"));
  EXPECT_EQ(output_of("ls -A; cat kept.png"), "kept.png\nbefore");
}

TEST_F(FileCommands, AnInterruptLeavesTheOldOutputAndNothingElse) {
  folder.write("kept.csv", "before");
  // Job control keeps the shell from making a background command ignore SIGINT.
  for (const auto& [signal, status] : {std::pair{"INT", "130"}, {"TERM", "143"}, {"USR1", "138"}, {"ALRM", "142"}}) {
    const Outcome outcome = folder.shell(std::string(R"(set -m; gridstride convert zeros:f32:1e8 kept.csv &
      until [ -s .gridstride-*.tmp ] || ! kill -0 $!; do sleep 0.005; done; set +m; kill -)") +
                                         signal + " $!; wait $!; echo $?; ls -A; cat kept.csv");
    EXPECT_EQ(outcome.out, std::string(status) + "\nkept.csv\nbefore");
  }
}

TEST_F(FileCommands, ReplacingKeepsLinksAndPermissions) {
  EXPECT_EQ(output_of("mkdir d; echo 5 > d/a.csv; chmod 640 d/a.csv; ln -s a.csv d/link.csv;"
                      "gridstride convert iota:u8:1 d/link.csv; stat -c %a d/a.csv; readlink d/link.csv; cat d/a.csv"),
            "640\na.csv\n0\n");
  EXPECT_EQ(output_of("mkfifo p.csv; cat p.csv & gridstride convert ones:u8:1 p.csv; wait"), "1\n");
  EXPECT_EQ(output_of("echo 5 > log; gridstride convert ones:u8:1 /dev/stdout >> log; cat log"), "5\n1\n");
  EXPECT_EQ(output_of("echo 5 > A.CSV; gridstride convert A.CSV A.CSV; cat A.CSV"), "5\n");
}

TEST_F(FileCommands, AClosedPipeEndsQuietly) {
  const Outcome outcome = folder.shell("gridstride convert iota:i32:1e6 - | head -1");
  EXPECT_EQ(outcome.out, "0\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(FileCommands, ConvertCastsAndReshapes) {
  folder.write("a.csv", "x;y\n1,5;a\n2,5;b\n");
  EXPECT_EQ(output_of("gridstride convert a.csv - --column x --dtype i8 --shape 1x2"), "1\t2\n");
}

TEST_F(FileCommands, JsonHoldsEveryValue) {
  folder.write("a.csv", "1.5,nan\n-inf,inf\n");
  EXPECT_EQ(nlohmann::json::parse(output_of("gridstride map x x=a.csv --json"))["values"].dump(),
            R"([[1.5,"nan"],["-inf","inf"]])");
}

TEST_F(FileCommands, ShowSummarises) {
  folder.write("a.csv", "\"</x> \"\"\x1b\xff\",b\n1,nan\n-3,inf\n");
  EXPECT_EQ(output_of("gridstride show a.csv"),
            "a.csv (text): f64 2x2\nrange -3 to 1, mean -1, 1 NaN, 1 infinite\n"
            "  </x> \"\ufffd\ufffd: range -3 to 1, mean -1, 0 NaN\n  b: no finite values, 1 NaN, 1 infinite\n");
  const auto json = nlohmann::json::parse(output_of("gridstride show a.csv --json"));
  EXPECT_EQ(json["min"], -3);
  EXPECT_EQ(json["nan"], 1);
  EXPECT_EQ(json["columns"][0], "</x> \"\x1b\ufffd");

  saved("a.npy", Array::of({INT64_MAX - 1, INT64_MAX}));
  EXPECT_TRUE(contains(output_of("gridstride show a.npy"), "9223372036854775806 to 9223372036854775807"));
  EXPECT_TRUE(contains(output_of("gridstride show zeros:f32:0x3x9"), "no finite values"));
}

TEST_F(FileCommands, ShowWritesOnePageOfAStack) {
  output_of("gridstride show iota:u8:2x3x5x5 --page 4 --range 0 255 -o a.png");
  EXPECT_TRUE(same_bits(load(folder.path("a.png")).select(2, 1), iota({6, 5, 5}, DType::u8).select(0, 4)));
  EXPECT_TRUE(cannot_run("gridstride show iota:u8:2x3x5x5 --page 6", "pages 0 to 5"));
}

TEST_F(FileCommands, ATerminalGetsWhatFits) {
  EXPECT_EQ(on_terminal("gridstride map x x=iota:i32:12"),
            "i32 12\n [0]   0   1   2   3   4   5   6   7   8   9\n[10]  10  11\n");
  const std::string large = on_terminal("gridstride map x x=iota:i32:1000x1000");
  EXPECT_LE(std::count(large.begin(), large.end(), '\n'), 19);
  EXPECT_TRUE(contains(large, "999999\nfor all 1000000 values"));
  EXPECT_TRUE(contains(on_terminal("gridstride show iota:f32:64x64"), "\x1b[38;2;"));
  const std::string plain = on_terminal("NO_COLOR=1 gridstride show iota:f32:64x64");
  EXPECT_EQ(plain.find('\x1b'), std::string::npos);
  EXPECT_TRUE(contains(plain, "@@@@"));
}

TEST_F(FileCommands, AnArrayNamedAfterAColumnGetsOnlyThatOne) {
  folder.write("t.csv", "a,b\n10,1\n20,2\n");
  EXPECT_EQ(output_of("gridstride map a-b a=t.csv b=t.csv --column b --column a"), "9\n18\n");
  EXPECT_EQ(output_of("gridstride histogram --of a-b a=t.csv b=t.csv --column a --column b --bins 1"), "9\t2\n");
  EXPECT_EQ(output_of("gridstride map 2*a a=t.csv --column a --column b 2>&1"), "20\t2\n40\t4\n");
  EXPECT_TRUE(contains(output_of("gridstride map x-y x=t.csv y=t.csv --column a --column b 2>&1"),
                       "warning: x and y each hold all 2 columns of --column"));
}

TEST_F(FileCommands, TextKeepsItsDigitsForAnIntegerType) {
  folder.write("t.csv", "t_ns\n1766739600000000001\n1766739600000000041\n");
  for (const std::string source : {"t.csv", "1766739600000000001,1766739600000000041"}) {
    EXPECT_EQ(output_of("gridstride convert " + source + " - --dtype i64 2>&1"),
              "1766739600000000001\n1766739600000000041\n");
    EXPECT_EQ(output_of("gridstride map 'x % 100' x=" + source + " --dtype i64 2>&1"), "1\n41\n");
    EXPECT_TRUE(contains(output_of("gridstride convert " + source + " - 2>&1"), "rounded to fit f64"));
  }
  EXPECT_EQ(output_of("gridstride map 4*x x=0.5,1.75 --dtype i64"), "2\n7\n");
}

TEST_F(FileCommands, ShowListsTheColumnsOfAMixedTable) {
  folder.write("t.csv", "name,height,day\nann,1.5,2024-01-15\nbo,2.5,2024-01-16\n");
  EXPECT_EQ(
      output_of("gridstride show t.csv | tail -3"),
      "  name: text, which was not read\n  height: range 1.5 to 2.5, mean 2, 0 NaN\n  day: text, which was not read\n");
  const auto json = nlohmann::json::parse(output_of("gridstride show t.csv --json"));
  EXPECT_EQ(json["columns"].dump() + json["text_columns"][1].dump(), R"(["height"]{"name":"day","number":3})");
  EXPECT_TRUE(cannot_run("printf 'a,b\\n1,2\\n3,oops\\n5,6\\n' | gridstride show -", "'oops' is not a number"));
}

TEST_F(FileCommands, NoSummaryReplacesItsData) {
  output_of("gridstride convert iota:u8:2x2 a.png; cp a.png kept; echo 5 > a.csv; ln -s a.csv link.csv");
  EXPECT_TRUE(cannot_run("gridstride show a.png -o ./a.png", "is also the array to show"));
  EXPECT_TRUE(cannot_run("gridstride histogram a.csv -o link.csv", "is also the data to count"));
  EXPECT_TRUE(cannot_run("gridstride histogram --of x x=raw:u8:a.csv -o a.csv", "is also the data to count"));
  EXPECT_TRUE(cannot_run("gridstride histogram a.csv -o h.svg --format csv --plot ./h.svg", "the file of the counts"));
  EXPECT_EQ(output_of("cmp a.png kept; cat a.csv; gridstride map x+1 x=a.csv -o a.csv; cat a.csv"), "5\n6\n");
}

TEST_F(FileCommands, EscapeCodesInANameDoNotReachTheTerminal) {
  folder.write("\x1b[2J.csv", "1,\n2,3\n");
  for (const char* command : {"show", "convert", "show absent", "index --size"}) {
    const Outcome outcome = folder.shell(std::string("gridstride ") + command + R"( $'\e[2J.csv' $'\e]0;.npy')");
    EXPECT_TRUE(contains(outcome.err, "\ufffd")) << command;
    EXPECT_EQ((outcome.out + outcome.err).find('\x1b'), std::string::npos) << command;
  }
}

TEST_F(FileCommands, TheWorkGoesOnWithNobodyAtStandardError) {
  folder.write("gap.csv", "a,b\n1,\n");
  // The last is a pipe whose reader has gone.
  output_of("mkfifo pipe");
  for (const std::string closed : {"2>&-", "2>/dev/full", "2>&3"}) {
    EXPECT_EQ(output_of("rm -f out.csv; exec 4<>pipe 3>pipe 4<&-; gridstride map x x=gap.csv --time -o out.csv " +
                        closed + "; cat out.csv"),
              "1,nan\n")
        << closed;
    EXPECT_EQ(folder.shell("exec 4<>pipe 3>pipe 4<&-; gridstride show absent " + closed).status, 2) << closed;
  }
  EXPECT_TRUE(cannot_run("gridstride convert gap.csv - >&-", "standard output"));
}

}  // namespace
}  // namespace gridstride::testing
