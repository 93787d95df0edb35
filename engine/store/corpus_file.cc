#include "engine/store/corpus_file.h"

#include <sstream>

#include "core/base/file.h"
#include "engine/store/formats.h"
#include "engine/store/json_text.h"
#include "engine/store/saved_case.h"

namespace ulpfuzz {
namespace {

constexpr std::uintmax_t kLargestCorpus = std::uintmax_t{512} << 20U;
constexpr std::size_t kLongestHeader = 4096;

}  // namespace

std::string corpus_header(const std::vector<TargetInfo>& targets) {
  std::set<std::string> devices;
  for (const TargetInfo& target : targets) devices.insert(target.device);
  return json_text({{"corpus", kCorpusFormat}, {"devices", devices}}) + '\n';
}

std::string corpus_line(const CorpusCase& saved) {
  auto json = OrderedJson::parse(case_json(saved.test));
  if (!saved.finding.empty()) json["finding"] = saved.finding;
  return json.dump() + '\n';
}

CorpusFile::CorpusFile(const std::filesystem::path& file) : file_(file.string()) {
  std::istringstream lines(read_text(file, kLargestCorpus));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t") != std::string::npos) lines_.emplace_back(number, std::move(line));
  }
  try {
    const auto header = parse_json(lines_.at(0).second.substr(0, kLongestHeader));
    refuse_newer_format(file_, header.at("corpus"), kCorpusFormat);
    devices_ = header.at("devices");
  } catch (const UserError&) {
    throw;
  } catch (const std::exception&) {
    throw UserError(
        fmt::format("{} is no corpus; name the corpus.jsonl that 'fuzz --save-corpus' wrote", file_));
  }
  lines_.erase(lines_.begin());
}

std::string CorpusFile::first_api() const {
  return lines_.empty() ? "" : ulpfuzz::first_api(lines_.front().second);
}

std::string CorpusFile::place_of(std::size_t which) const {
  return fmt::format("{}:{}", file_, lines_[which].first);
}

CorpusCase CorpusFile::at(std::size_t which, const Catalog& catalog) const {
  const std::string& line = lines_[which].second;
  CorpusCase saved{parse_case(line, place_of(which), catalog)};
  const OrderedJson id = parse_json(line).value("finding", OrderedJson(""));
  // The id becomes the name of a file.
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (!id.is_string() || !std::ranges::all_of(id.get<std::string>(), is_plain))
    throw UserError(fmt::format("{}: its finding is no id; remove it", place_of(which)));
  saved.finding = id;
  return saved;
}

}  // namespace ulpfuzz
