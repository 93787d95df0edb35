#include "oracles/reference/decompositions_eigen.h"
#include "tolerance/format.h"

template struct ulpfuzz::Decompositions<ulpfuzz::Extended>;
