#include "engine/learn/learning_queue.h"

#include <gtest/gtest.h>

#include "tests/base/refusal.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

std::size_t ops_recalled(const std::string& call) {
  LearningQueue learning_queue({Surveyed{"torch.bmm"}}, shipped_catalog(), 1);
  const std::string op = "op f {\n arg x: tensor(float32, [1])\n out y: unknown\n}\n";
  learning_queue.recall({{"torch.bmm", {op + "library torch { f: " + call + " }\n"}}});
  return learning_queue.learned_since(0).size();
}

TEST(LearningQueue, AStoredInferenceCallsOnlyItsOwnApi) {
  EXPECT_EQ(ops_recalled("torch.bmm(x, x)"), 1U);
  EXPECT_TRUE(is_refused([] { ops_recalled("os.system('true')"); }, {"torch.bmm", "os.system"}));
  EXPECT_TRUE(is_refused([] { ops_recalled("torch.bmm(x, x)(x)"); }, {"another call"}));
}

}  // namespace
}  // namespace ulpfuzz
