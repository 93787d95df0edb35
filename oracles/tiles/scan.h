// Compares one result with its formula, tile by tile, and keeps what the oracles need.
#pragma once

#include "oracles/tiles/regions.h"
#include "oracles/tiles/walk.h"

namespace ulpfuzz::tiles {

// An element that the scan could not pass, for the scalar steps to judge.
struct Doubt {
  std::int64_t place = 0;
  // The error over the tight bound. It is infinite if the two values differ in class.
  double ratio = 0;
  // The baseline's error here, or the element's own, is small beside the values, so the baseline test decides
  // it.
  bool is_sharp = false;
  bool is_gross = false;
};

struct Scan {
  Regions regions;
  // The most doubtful elements come first. A large result keeps only some of them.
  std::vector<Doubt> doubts;
  // These count all the doubtful elements, and those of them that are not sharp.
  std::int64_t sharp_doubts = 0;
  std::int64_t open_doubts = 0;
  std::int64_t gross_open_doubts = 0;
  // The passing element whose error is the largest share of its bound.
  Doubt closest;
  double closest_truth = 0;
  bool is_exact = true;
  // True values and errors at evenly spread places.
  std::vector<std::pair<double, double>> samples;
  double cost = 0;
  // As in ScanOptions. A region past the baseline then only says where to look.
  bool trusts_bound = false;

  void merge(Scan other);
};

struct ScanOptions {
  const Tensor& observed;
  // Results of sound implementations. The baseline is taken to err at least as much as each of them.
  std::vector<const Tensor*> sound_results;
  // The bound is so tight that it should decide alone, so the baseline is taken to reach it.
  bool trusts_bound = false;
  // The baseline also decides an element that is inside its bound and smaller than the baseline's error. In
  // full precision that is a sum whose terms cancel, of which no implementation has a digit.
  bool decides_cancelled = false;
};

// The first root is the formula. The errors also admit each later root. Throws TooCostly.
Scan scan(const Walk& walk, const ScanOptions& options);

}  // namespace ulpfuzz::tiles
