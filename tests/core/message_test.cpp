#include "gridstride/message.hpp"

#include "gridstride/error.hpp"
#include "support/checks.hpp"

namespace gridstride::testing {
namespace {

using enum Advice::Option;

const Spelling numbered{[](const Advice& advice) { return "#" + std::to_string(static_cast<int>(advice.option)); },
                        "&"};

TEST(Messages, KeepAdviceApartFromTextThatLooksLikeIt) {
  const Message message = "no column '--header'; say " + Advice{header, true};
  EXPECT_EQ(message.advice(), (std::vector<Advice>{{header, true}}));
  EXPECT_EQ(message.text(), "no column '--header'; say .header = true");
  EXPECT_EQ(message.text(numbered), "no column '--header'; say #" + std::to_string(static_cast<int>(header)));
}

TEST(Messages, SeparateOptionsAsTheFrontEndDoes) {
  const Message two = Message(Advice{absolute_tolerance}) + Advice{block};
  EXPECT_EQ(two.text(numbered), "#0&#1");
  EXPECT_EQ(two.text(), ".absolute, .block");
}

TEST(Messages, TravelInErrors) {
  const Message message = "try " + Advice{skip_lines, std::int64_t{3}};
  const Error error(ErrorKind::file, message);
  EXPECT_EQ(Error(error).message(), message);
  EXPECT_STREQ(error.what(), "try .skip_lines = 3");
  EXPECT_TRUE(Error(ErrorKind::file, std::string("plain")).message().advice().empty());
}

}  // namespace
}  // namespace gridstride::testing
