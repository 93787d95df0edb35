#include "backends/target_spec.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backends/installer.h"
#include "core/base/error.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

// Links are not resolved, since a virtual environment's Python is a link that works only under that name.
std::optional<fs::path> python_at(const fs::path& path) {
  for (const fs::path& candidate : {path, path / "bin" / "python", path / "bin" / "python3"}) {
    if (is_program(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

fs::path find_python(const TargetSpec& spec, const Dialect& dialect) {
  const std::string& environment = spec.environment;
  if (environment.empty()) {
    if (const auto python = on_path({"python3", "python"})) return *python;
    throw EnvironmentError(
        fmt::format("there is no Python on the PATH; name one, as in --target {}@.venv", spec.library));
  }
  // A shell does not expand a tilde after '@'.
  if (const auto python =
          python_at(environment.starts_with("~/") ? variable("HOME") + environment.substr(1) : environment))
    return *python;
  if (spec.is_by_version()) return installed_python(dialect, environment, spec.device.starts_with("cuda"));
  if (const auto python = environment.find('/') == std::string::npos ? on_path({environment}) : std::nullopt)
    return *python;
  throw UserError(fmt::format(
      "there is no Python at '{}'; after '@' give a Python executable, an environment's folder or a version",
      one_line(environment)));
}

void add_setup(Setup& setup, const Setup& more) {
  for (const auto& [name, value] : more.environment) setup.environment[name] = value;
  setup.statements.insert(setup.statements.end(), more.statements.begin(), more.statements.end());
  setup.unset.insert(setup.unset.end(), more.unset.begin(), more.unset.end());
  std::ranges::copy(more.compiler_namespaces, std::back_inserter(setup.compiler_namespaces));
  setup.objects.insert(setup.objects.end(), more.objects.begin(), more.objects.end());
  std::ranges::copy(more.caches, std::back_inserter(setup.caches));
  std::ranges::copy(more.preload, std::back_inserter(setup.preload));
  setup.warm_up.insert(setup.warm_up.end(), more.warm_up.begin(), more.warm_up.end());
  if (!more.compiler.empty()) setup.compiler = more.compiler;
  setup.compilation.include(more.compilation);
}

}  // namespace

TargetSpec parse_target(const std::string& text, const std::vector<std::string>& libraries) {
  const std::size_t at = text.find('@');
  std::vector<std::string> parts = split(text.substr(0, at), '+');
  std::transform(parts.begin() + 1, parts.end(), parts.begin() + 1, trimmed_lower);
  const std::size_t colon = parts.front().find(':');
  TargetSpec spec{text, trimmed_lower(parts.front().substr(0, colon))};
  if (colon != std::string::npos) spec.device = parts.front().substr(colon + 1);
  // Other device names go to the library unchanged, since some of them need capitals.
  if (const std::string lower = trimmed_lower(spec.device); lower == "cpu" || lower.starts_with("cuda"))
    spec.device = lower;
  spec.modes.assign(parts.begin() + 1, parts.end());
  std::sort(spec.modes.begin(), spec.modes.end());
  if (at != std::string::npos) spec.environment = text.substr(at + 1);
  if (spec.device.empty() || (at != std::string::npos && spec.environment.empty())) {
    throw UserError(fmt::format(
        "target '{}' is cut short; write LIBRARY[:DEVICE][+MODE]...[@ENV], such as torch+scalar@.venv",
        one_line(text)));
  }
  if (std::find(libraries.begin(), libraries.end(), spec.library) == libraries.end()) {
    throw UserError(fmt::format("target '{}': '{}' is not a supported library; {}", one_line(text),
                                one_line(spec.library), suggestion(spec.library, libraries)));
  }
  return spec;
}

TargetInfo resolve_target(TargetSpec spec, const Dialect& dialect) {
  if (spec.device == "cpu") spec.device = dialect.default_device;
  TargetInfo info{spec.text, spec.library, "", spec.device, spec.modes};
  info.dtype_prefix = dialect.dtype_prefix;
  info.api_prefix = dialect.api_prefix;
  info.setup = dialect.setup;
  auto device = dialect.devices.find(spec.device.substr(0, spec.device.find(':')));
  if (device == dialect.devices.end() && !info.is_on_cpu()) device = dialect.devices.find("other");
  if (device != dialect.devices.end()) add_setup(info.setup, device->second);
  for (const std::string& name : spec.modes) {
    const auto mode = dialect.modes.find(name);
    if (mode == dialect.modes.end()) {
      std::vector<std::string> known;
      for (const auto& [each, setup] : dialect.modes) known.push_back(each);
      throw UserError(fmt::format("target '{}': {} has no mode '{}'; {}", one_line(spec.text), spec.library,
                                  one_line(name), suggestion(name, known)));
    }
    add_setup(info.setup, mode->second);
  }
  info.python = find_python(spec, dialect).string();
  return info;
}

}  // namespace ulpfuzz
