#include "engine/cli/gpu_checks.h"

#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "core/program/text.h"
#include "engine/cli/api_selection.h"
#include "engine/run/instruction_replay.h"
#include "engine/store/saved_case.h"
#include "engine/sweep/screening.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Status = CheckResult::Status;

const WorkerRole traced_role{.signals = {Signal::kKernels}, .is_optional = true};

// The dialect has nothing to run for a step.
class NoSuchCheck : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

class Checklist {
 public:
  Checklist(const Library& library, const TargetPool& pool, fs::path folder,
            std::function<void(const CheckResult&)> show)
      : library_(library),
        pool_(pool),
        dialect_(library.dialect()),
        folder_(std::move(folder)),
        show_(std::move(show)) {}

  // A check returns what it saw, or throws. The one that is likeliest to hang comes last.
  void run() {
    step("profile", Status::kFailed, [&] { return profile(); });
    if (step("launches", Status::kFailed, [&] { return launches(); })) {
      step("launches beside the profiler", Status::kNote, [&] { return against_profiler(); });
      step("cost of tracing", Status::kNote, [&] { return tracing_cost(); });
    }
    step("device assert", Status::kFailed, [&] { return device_assert(); });
    step("out of memory", Status::kFailed, [&] { return out_of_memory(); });
    for (std::size_t i = 0; i < pool_.servers().size(); ++i)
      step(i == 0 ? "products" : "products with shortcuts", Status::kFailed, [&] { return products(i); });
    step("screen on the device", Status::kNote, [&] { return device_screen_agrees(); });
    step("instructions", Status::kNote, [&] { return instructions(); });
    seen_["is_complete"] = true;
    save();
  }

 private:
  void save() const {
    write_text(folder_ / "gpu.json", seen_.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
  }

  template <class Check>
  bool step(const std::string& name, Status on_failure, Check check) {
    if (interrupted()) throw Interrupted{};
    CheckResult result{name, on_failure};
    try {
      result = {name, Status::kOk, check()};
    } catch (const NoSuchCheck& reason) {
      result = {name, Status::kNote, reason.what()};
    } catch (const std::exception& reason) {
      result.text = reason.what();
    }
    const bool has_passed = result.status == Status::kOk;
    seen_["checks"][name] = {
        {"passed", has_passed}, {"failed", result.status == Status::kFailed}, {"text", result.text}};
    save();
    show_(result);
    return has_passed;
  }

  [[nodiscard]] const std::vector<std::string>& listed(const std::string& name) const {
    const auto found = dialect_.gpu_checks.find(name);
    if (found == dialect_.gpu_checks.end() || found->second.empty())
      throw NoSuchCheck(fmt::format("the {} dialect has no such check", dialect_.library));
    return found->second;
  }

  Observation run_check(Target& target, const std::string& code) const {
    const TargetInfo& info = target.info();
    return target.run_script(
        fmt::format("{}\ndevice = {}\n{}{}\n", fmt::join(info.setup.imports, "\n"),
                    ulpfuzz::quoted(info.device), dialect_.transforms.source_for(code), code),
        0);
  }

  void require_return(Target& target, const std::string& code) {
    const Observation ending = run_check(target, code);
    if (!std::holds_alternative<Returned>(ending))
      throw EnvironmentError(fmt::format("'{}' {}", code, ending_text(ending)));
  }

  [[nodiscard]] std::vector<const Binding*> bindings_of(const std::string& api) const {
    std::vector<const Binding*> bindings = ApiSelection{library_}.bindings();
    std::erase_if(bindings, [&](const Binding* each) {
      return each->api != api || each->form != CallVariant::kFunction;
    });
    if (bindings.empty()) throw EnvironmentError(fmt::format("no description binds {}", api));
    return bindings;
  }

  // The operands are all positive, so that their truncation errors add up.
  [[nodiscard]] std::vector<TestCase> product_cases(Length length) const {
    constexpr int kDraws = 12;
    std::vector<TestCase> tests;
    Random random(1);
    for (const std::string& api : listed("products")) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
        const Generator generator{*library_.catalog, 1 << 14, {dtype}};
        const Binding& binding = *bindings_of(api).front();
        for (int i = 0; i < kDraws; ++i) {
          const std::optional<TestCase> drawn = draw_case(generator, binding, length, random);
          if (!drawn) continue;
          Choices choices = drawn->drawn.choices;
          for (const Input& input : drawn->drawn.inputs) {
            Tensor values = *input.tensor;
            for (std::int64_t at = 0; at < values.count(); ++at) values.set(at, {random.uniform(0.25, 1)});
            choices.data[input.name] = std::make_shared<const Tensor>(std::move(values));
          }
          if (std::optional<TestCase> test = replay_case(generator, binding, choices))
            tests.push_back(std::move(*test));
        }
      }
    }
    if (tests.empty()) throw EnvironmentError("no product could be drawn");
    return tests;
  }

  std::string profile() {
    std::vector<std::string> parts;
    for (const TargetInfo& target : pool_.targets()) {
      seen_["targets"].push_back({{"modes", target.modes},
                                  {"version", target.version},
                                  {"hardware", target.hardware},
                                  {"arithmetic", target.arithmetic}});
      parts.push_back(fmt::format("{}", fmt::join(target.arithmetic, ", ")));
    }
    const Profile& plain = pool_.servers().front()->info().profile;
    const bool has_no_mode = pool_.servers().front()->info().modes.empty();
    if (has_no_mode &&
        (plain.rounds_to_tf32 || plain.convolves_in_tf32 || plain.accumulates_products_in_float16 ||
         plain.reduces_in_float16 || plain.reduces_in_bfloat16))
      throw EnvironmentError("a shortcut is on, though it was turned off: " + parts.front());
    return fmt::format("{}", fmt::join(parts, "; with shortcuts: "));
  }

  std::string launches() {
    const auto target = pool_.make_target(0, traced_role);
    std::size_t total = 0;
    for (const std::string& code : listed("launches")) {
      // The first run may add kernels that tune or set up.
      require_return(*target, code);
      require_return(*target, code);
      const std::vector<Launch> seen = target->last_launches();
      const std::vector<std::string> notes = pool_.servers().front()->probes().notes();
      if (seen.empty())
        throw EnvironmentError(notes.empty() ? fmt::format("'{}' showed no launch", code) : notes.front());
      require_return(*target, code);
      if (target->last_launches() != seen)
        throw EnvironmentError(fmt::format("'{}' showed other launches on a repeat", code));
      for (const Launch& launch : seen) {
        if (launch.grid[0] == 0 || launch.block[0] == 0)
          throw EnvironmentError(launch.kernel + " showed an empty grid or block");
        seen_["launches"][code].push_back({{"kernel", launch.kernel},
                                           {"grid", launch.grid},
                                           {"block", launch.block},
                                           {"shared_bytes", launch.shared_bytes}});
      }
      total += seen.size();
    }
    return fmt::format("{} launches with names and shapes, the same on a repeat", total);
  }

  std::string against_profiler() {
    const auto target = pool_.make_target(0, {});
    for (const std::string& code : listed("launches")) {
      const std::size_t traced = seen_["launches"][code].size();
      const Observation ending =
          run_check(*target, fmt::format("def work(): {}\nwork()\nseen = {}\nassert seen == {}, seen", code,
                                         listed("profiler").front(), traced));
      if (!std::holds_alternative<Returned>(ending))
        throw EnvironmentError(fmt::format("the probe saw {} launches of '{}', and the profiler's count {}",
                                           traced, code, ending_text(ending)));
    }
    return "both count the same launches";
  }

  std::string tracing_cost() {
    const std::vector<TestCase> tests = product_cases(Length::kShort);
    const auto rate_in = [&](const WorkerRole& role) {
      constexpr int kRounds = 5;
      const auto target = pool_.make_target(0, role);
      auto start = std::chrono::steady_clock::now();
      for (int round = 0; round <= kRounds; ++round) {
        for (const TestCase& test : tests) {
          target->submit({&test.program});
          target->collect();
        }
        if (round == 0) start = std::chrono::steady_clock::now();
      }
      return kRounds * static_cast<double>(tests.size()) /
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    return fmt::format("{:.0f} single calls a second, and {:.0f} without", rate_in(traced_role), rate_in({}));
  }

  std::string device_assert() {
    const auto target = pool_.make_target(0, {});
    const Observation ending = run_check(*target, listed("device_assert").front());
    const auto* crashed = std::get_if<Crashed>(&ending);
    if (crashed == nullptr || crashed->cause != kDeviceLost)
      throw EnvironmentError("a bad index " + ending_text(ending));
    require_return(*target, listed("launches").front());
    return "a bad index cost one worker, and the next call ran";
  }

  std::string out_of_memory() {
    const auto target = pool_.make_target(0, {});
    const Observation ending = run_check(*target, listed("out_of_memory").front());
    const auto* refused = std::get_if<Unsupported>(&ending);
    if (refused == nullptr || !refused->is_skipped)
      throw EnvironmentError("a huge allocation " + ending_text(ending));
    require_return(*target, listed("launches").front());
    return "it was a skip, and the next call ran";
  }

  std::string products(std::size_t which) {
    std::vector<std::unique_ptr<Target>> targets;
    targets.push_back(pool_.make_target(which, {}));
    Executor executor(std::move(targets), library_policy());
    Extended worst = 0;
    int judged = 0;
    for (const Length length : {Length::kShort, Length::kLong}) {
      for (const TestCase& test : product_cases(length)) {
        const Evaluation evaluation = executor.execute_one(test);
        const Judgement& judgement = evaluation.judgements.front();
        judged += judgement.is_judged() ? 1 : 0;
        if (evaluation.fails() || judgement.worst_ratio > worst)
          save_product(which, test, evaluation.observations.front());
        worst = std::max(worst, judgement.worst_ratio);
        if (evaluation.fails())
          throw EnvironmentError("outside its bound: " +
                                 one_line(call_text(test.program, dialect_.dtype_prefix)));
      }
    }
    if (judged == 0) throw EnvironmentError("no product could be judged");
    return fmt::format("{} of one sign, at most {:.2f} of their bounds", judged, static_cast<double>(worst));
  }

  void save_product(std::size_t which, const TestCase& test, const Observation& observation) {
    const std::string name = fmt::format("product-{}.json", which + 1);
    write_text(folder_ / name, case_json(test));
    const auto* returned = std::get_if<Returned>(&observation);
    if (returned == nullptr || returned->outputs.empty()) return;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(returned->outputs.front().bytes.data());
    seen_["outputs"][name] =
        fmt::format("{:02x}", fmt::join(bytes, bytes + returned->outputs.front().bytes.size(), ""));
  }

  std::string instructions() {
    const std::vector<TestCase> tests = product_cases(Length::kShort);
    const auto start = std::chrono::steady_clock::now();
    const std::string of_one = replay_for_instructions(pool_, 0, std::span(tests).first(1), folder_);
    const std::string of_all = replay_for_instructions(pool_, 0, tests, folder_);
    write_text(folder_ / "instructions.tsv", of_all);
    // The calls differ in API or dtype, so they cannot all run the kernels of the first.
    if (std::ranges::count(of_all, '\n') <= std::ranges::count(of_one, '\n'))
      throw EnvironmentError("many calls showed no more kernels than one, so CUPTI leaves kernels out");
    return fmt::format("{} calls ran {} kernels, in {:.0f} s", tests.size(), std::ranges::count(of_all, '\n'),
                       std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  std::string device_screen_agrees() {
    constexpr std::uint32_t kInputs = 1U << 20U;
    if (!fs::exists(device_screen())) throw EnvironmentError("this ulpfuzz was built without nvcc");
    const Subject subject(bindings_of(listed("sweep").front()), DType::kFloat32, *library_.catalog);
    const screen::Program program = program_of(subject).value();
    const auto first = static_cast<std::uint32_t>(place_of(DType::kFloat32, -4));
    const auto target = pool_.make_target(0, {});
    const Screened on_host = screen_on_host(subject, program, *target, first, kInputs);
    const Screened on_device = screen_on_device(subject, program, *target, device_screen(), first, kInputs);
    for (std::size_t i = 0; i < on_host.blocks.size(); ++i) {
      const float ulps = on_host.blocks[i].ulps;
      if (!(std::fabs(on_device.blocks[i].ulps - ulps) <= 1e-3F * (1 + ulps)))
        throw EnvironmentError(fmt::format("near {}, the host sees {} ULP and the GPU {}",
                                           on_host.blocks[i].input, ulps, on_device.blocks[i].ulps));
    }
    return fmt::format("it agrees with the host's on {} inputs", kInputs);
  }

  const Library& library_;
  const TargetPool& pool_;
  const Dialect& dialect_;
  fs::path folder_;
  std::function<void(const CheckResult&)> show_;
  Json seen_ = {{"format", 1}, {"is_complete", false}};
};

TargetSpec with_modes(const TargetSpec& spec, const std::vector<std::string>& modes) {
  const std::size_t at = std::min(spec.text.find('@'), spec.text.size());
  TargetSpec variant = parse_target_spec(
      fmt::format("{}+{}{}", spec.text.substr(0, at), fmt::join(modes, "+"), spec.text.substr(at)));
  variant.environment = spec.environment;
  return variant;
}

}  // namespace

void check_gpu(const Library& library, const fs::path& folder,
               const std::function<void(const CheckResult&)>& show) {
  TargetRequest request = library.request;
  const auto& checks = library.dialect().gpu_checks;
  if (checks.contains("shortcuts"))
    request.specs.push_back(with_modes(request.specs.front(), checks.at("shortcuts")));
  TargetPool pool(std::move(request));
  pool.await_targets();
  std::error_code shown_by_writing;
  fs::create_directories(folder, shown_by_writing);
  Checklist(library, pool, folder, show).run();
}

}  // namespace ulpfuzz
